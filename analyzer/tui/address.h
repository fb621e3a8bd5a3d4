/* What an address is, where it leads, and whether a finding says that it is damaged. */
#pragma once

#include "tui/browser.h"

/* Whether the process had memory there, as far as the dump tells. */
bool address_is_known(const struct browser *browser, uint64_t address);
void append_address_meaning(struct browser *browser, uint64_t address, struct line *line);
/* A link to the page of the structure that starts at the address, else to its memory. */
struct link address_link(struct browser *browser, uint64_t address);

/* The finding whose word starts in the range, or NULL. */
const struct finding *damage_within(const struct browser *browser, uint64_t address, uint64_t size);
/* A link to the structure that holds the finding's word, else to its memory. */
struct link damage_link(struct browser *browser, const struct finding *finding);
/* CORRUPTED, expected 0x7fe3dd563530 */
void append_damage(const struct finding *finding, struct line *line);

/* Whether the thing is damaged itself, or depends on a chunk, type or precode that is. */
bool link_leads_to_damage(struct browser *browser, struct link link);
/* CORRUPTED chunk; nothing if it is sound. */
void append_damage_warning(struct browser *browser, struct link link, struct line *line);
