/* g_dacTable, the runtime's list of the addresses of its globals. It is the one entry point that every dump holds. */
#pragma once

#include "layout/layout.h"

typedef VECTOR(address_list) dac_tables;

/* Each run of memory in the image that could be the table. Free with dac_tables_free(). */
dac_tables dac_tables_find(struct process *process, struct image *image);
void dac_tables_free(dac_tables *tables);

/* Turns the layout's indices into addresses. Those that the table does not reach are dropped. */
void dac_table_bind(const address_list *table, struct process *process, struct layout *layout);
/* The reverse, for globals. Those that the table does not list are dropped. */
struct layout dac_table_unbind(const address_list *table, const struct layout *bound);
