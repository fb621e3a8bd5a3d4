/* What the heap's commands share. */
#pragma once

#include "heap/handles.h"
#include "heap/heap_stats.h"
#include "heap/object_graph.h"
#include "heap/string_tally.h"
#include "sos/command.h"

bool sos_analyzeoom(struct sos *sos);
bool sos_dcd(struct sos *sos);
bool sos_dcq(struct sos *sos);
bool sos_dumpalc(struct sos *sos);
bool sos_dumparray(struct sos *sos);
bool sos_dumpasync(struct sos *sos);
bool sos_dumpdelegate(struct sos *sos);
bool sos_dumpexceptions(struct sos *sos);
bool sos_dumpgen(struct sos *sos);
bool sos_dumpheap(struct sos *sos);
bool sos_dumpobj(struct sos *sos);
bool sos_dumpstackobjects(struct sos *sos);
bool sos_dumpvc(struct sos *sos);
bool sos_eeheap(struct sos *sos);
bool sos_finalizequeue(struct sos *sos);
bool sos_gchandles(struct sos *sos);
bool sos_gcheapstat(struct sos *sos);
bool sos_gcroot(struct sos *sos);
bool sos_gcwhere(struct sos *sos);
bool sos_listnearobj(struct sos *sos);
bool sos_maddress(struct sos *sos);
bool sos_objsize(struct sos *sos);
bool sos_pathto(struct sos *sos);
bool sos_retained(struct sos *sos);
bool sos_sizestats(struct sos *sos);
bool sos_syncblk(struct sos *sos);
bool sos_threadpool(struct sos *sos);
bool sos_timerinfo(struct sos *sos);
bool sos_verifyheap(struct sos *sos);
bool sos_verifyobj(struct sos *sos);

/* False after sos_fail() when the dump has no heap. Warns when the heap is damaged or being collected. */
bool require_heap(struct sos *sos);
/* Reads the object at the address. If there is none, it calls sos_fail() with the reason and gives false. */
bool require_object(struct sos *sos, uint64_t address, struct typed_object *object);
struct heap_progress heap_progress_of(struct sos *sos);
struct heap_scan *begin_scan(struct sos *sos);
/* Says what the scan had to skip, and frees it. */
void end_scan(struct sos *sos, struct heap_scan *scan);
/* Visits, in order, the objects of the types that `stats` counted. It reads only the pieces that have any. */
typedef void object_visitor(void *context, const struct heap_segment *segment, const struct typed_object *object);
void visit_counted_objects(struct sos *sos, struct heap_scan *scan, const struct heap_stats *stats,
                           object_visitor *visit, void *context);
/* Warns when the tables cannot be read. The caller frees the list. */
handle_list read_handles(struct sos *sos);
/* The same with the collectible types. */
struct hidden_references read_hidden_references(struct sos *sos);
/* The objects that a root keeps alive. */
struct object_set live_objects(struct sos *sos, struct heap_scan *scan);

/* The part of the heap that -heap, -segment and the operands START [END] choose. */
struct heap_part {
    bool has_heap;
    uint64_t heap, segment, start, end;
};

/* After sos_parse(). */
bool read_heap_part(struct sos *sos, struct heap_part *part);

/* System.Collections.Generic.List<System.Int32>, as dotnet-dump's heap commands spell types. Never NULL. */
const char *short_type_name(struct sos *sos, uint64_t type_handle);
const char *short_object_type_name(struct sos *sos, uint64_t object);
/* Whether either spelling of the type's name contains `part`. */
bool type_name_contains(struct sos *sos, uint64_t type_handle, const char *part);
/* Shortens a name to `width` by replacing its start with dots. */
const char *name_tail(struct sos *sos, const char *name, size_t width);

/* 0x1000 (4096), as eeheap shows sizes. */
struct sos_value as_heap_size(struct sos *sos, uint64_t size);
bool print_loader_heaps(struct sos *sos);
/* The end of dumpobj: enums, dates and the like, and the first items of a collection. */
void print_readable_parts(struct sos *sos, const struct typed_object *object);

/* The table "Address MT Size". */
void begin_object_table(struct sos *sos);
void print_object_row(struct sos *sos, const struct typed_object *object);
/* Smallest first. */
void sort_type_totals(type_totals *totals, bool by_count);
void print_type_totals(struct sos *sos, type_totals *totals, bool by_count);

/* Frees the tally. */
void print_string_totals(struct sos *sos, struct string_tally *tally, bool by_count);
