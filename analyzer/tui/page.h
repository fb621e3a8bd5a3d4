/* A view that is a list of lines about one thing. It is built from its link, and again when the width changes. */
#pragma once

#include "tui/browser.h"

enum {
    UNLIMITED_WIDTH = 1 << 16,
    LABEL_WIDTH = 16,
};

struct page_row {
    struct line line;
    size_t frames; /* when not 0, the line's link is the first of so many frames, and its text is made when shown */
};

struct page {
    struct browser *browser;
    size_t width; /* for text: without the pane's margin */
    bool hide_native;
    VECTOR(struct page_row) rows;
    struct pane pane;
    size_t module_width;
    size_t start;   /* where the cursor starts */
    int start_rank; /* see page_offer_start() */
    char name[sizeof((struct view *)NULL)->name];
};

struct view *page_view_open(struct browser *browser, struct link link);

/* Empties the page, but keeps its cursor. A zeroed page may be given. */
void page_reset(struct page *page, struct browser *browser, size_t width);
/* Whether it was built for another width or setting. */
bool page_is_stale(const struct page *page, size_t width);
void page_free(struct page *page);

/* The line stays in place until the next one is added. */
struct line *page_add(struct page *page, struct link link);
void page_gap(struct page *page);
/* Breaks the last line into as many as it needs. */
void page_wrap(struct page *page, size_t indent);
void page_name(struct page *page, const char *format, ...) PRINTF_LIKE(2);
/* A heading, after a gap unless it is the first line. */
void page_heading(struct page *page, const char *format, ...) PRINTF_LIKE(2);
/* A line that starts with a label, in the colour of links if it is one. */
struct line *page_label(struct page *page, const char *label, struct link link);
void page_fact(struct page *page, const char *label, struct link link, const char *format, ...) PRINTF_LIKE(4);
/* A labelled address with what lies there; nothing for 0. */
void page_pointer(struct page *page, const char *label, enum link_kind kind, uint64_t address);

enum start_rank {
    START_ANYWHERE,
    START_LIKELY,
    START_TOWARDS_DAMAGE,
    START_DAMAGE,
};

/* The cursor starts on the first line of the highest rank, so that Enter alone leads to the damage. */
void page_offer_start(struct page *page, enum start_rank rank);

/* The builders, by file. */
void build_findings(struct page *page, struct link link);
void build_finding(struct page *page, struct link link);
/* With its details, or on one line. */
void add_finding_rows(struct page *page, const struct finding *finding, bool whole);

void build_thread(struct page *page, struct link link);
void build_group(struct page *page, struct link link);
/* thread 51424 "worker-1" (managed 7), SIGABRT */
void append_thread_title(struct browser *browser, const struct thread *thread, struct line *line);
void append_marks(struct line *line, unsigned marks);
/* What it waits for and what it throws, a line each. */
void add_thread_summary(struct page *page, struct thread *thread);

/* A shortened stack has no signal handler on top, and one line for a run of nameless frames. */
void add_stack_rows(struct page *page, struct thread *thread, bool shortened);
void add_trace_rows(struct page *page, const struct exception *exception);
void fill_frame_row(struct page *page, const struct page_row *row, struct line *line);
/* To end before the column, it gives up its parameters and then its start. */
void append_function_name(struct line *line, enum ink ink, const char *name, size_t end);
struct frame link_frame(struct target *target, struct link link);

void build_async_stacks(struct page *page, struct link link);
void build_async_stack(struct page *page, struct link link);
/* To the async stack that the node is part of, or waits for; else nowhere. */
struct link link_to_async(struct browser *browser, const struct wait_node *node);
/* To the thread, async stack, object or memory that the node stands for. */
struct link link_to_node(struct browser *browser, const struct wait_node *node);

void build_holders(struct page *page, struct link link);

void build_frame(struct page *page, struct link link);
void add_source_rows(struct page *page, const char *path, uint32_t wanted);

void build_method(struct page *page, struct link link);
void build_chunk(struct page *page, struct link link);
void build_method_table(struct page *page, struct link link);
void build_class(struct page *page, struct link link);
void build_precode(struct page *page, struct link link);
void build_module(struct page *page, struct link link);
void build_runtime_thread(struct page *page, struct link link);
void build_thread_store(struct page *page, struct link link);

/* What the layout knows of a structure such as "MethodTable". */
void add_member_rows(struct page *page, const char *structure, uint64_t base);
/* Ends the last line with the word at `address`; if that is corrupted, adds what was found and what was expected. */
void add_word_rows(struct page *page, struct line *labelled, uint64_t address, size_t size);

void build_exception(struct page *page, struct link link);
void build_object(struct page *page, struct link link);
void build_struct(struct page *page, struct link link);
void add_static_rows(struct page *page, uint64_t method_table);

void build_help(struct page *page, struct link link);
void build_choice(struct page *page, struct link link);
