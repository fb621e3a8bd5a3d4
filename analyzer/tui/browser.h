/* What the views share. They form a stack: Enter pushes one, and Esc pops it. */
#pragma once

#include <inttypes.h>

#include "tui/pane.h"
#include "tui/roster.h"

struct view;

struct view_type {
    /* Into `height` rows from row `y` on. */
    void (*draw)(struct view *view, size_t y, size_t height);
    /* False leaves the request to the browser. May be NULL. */
    bool (*handle)(struct view *view, enum request request);
    void (*write)(struct view *view, struct text *text);
    void (*free)(struct view *view);
    const char *hints; /* for the footer: "key:purpose", with commas between */
    bool endless;      /* so a line number would mean nothing */
};

/* Each kind of view starts with one. */
struct view {
    const struct view_type *type;
    struct browser *browser;
    struct view *parent;
    char name[64];         /* in the trail at the top */
    struct pane *pane;     /* the one that the keys move in */
    struct thread *thread; /* the one that it is about, or that it was reached from; or NULL */
};

struct browser {
    struct analysis *analysis;
    struct target *target;
    struct clr *clr; /* or NULL */
    struct terminal *terminal;
    struct view *view, *root;
    struct roster roster;
    bool hide_native, quitting;
    struct line message; /* replaces the footer until the next key */
    struct text search;
    string_list searches, addresses, commands;
    VECTOR(const struct finding *) damages;
    size_t next_damage;
    struct map sources, identities; /* caches of source.c and address.c */
    struct commands *sos;
    struct memory_usage *usage; /* NULL until holders_open() has read the heap */
    struct {
        int64_t next_report; /* in milliseconds */
        bool cancelled;
    } work;
    struct arena arena;
};

void browser_push(struct browser *browser, struct view *view);
void browser_pop(struct browser *browser);
void browser_open(struct browser *browser, struct link link);
void browser_say(struct browser *browser, enum ink ink, const char *format, ...) PRINTF_LIKE(3);
/* Draws all but the last row. */
void browser_draw(struct browser *browser);

/* Work that may take long lies between these two, and calls browser_working() often. */
void browser_start_work(struct browser *browser);
/* False when it was cancelled. */
bool browser_end_work(struct browser *browser);
/* Shows progress now and then. False once the user has cancelled. `total` is 0 when unknown. */
bool browser_working(struct browser *browser, const char *activity, uint64_t done, uint64_t total);

/* The views, each in the file of its name. */
struct view *threads_view_open(struct browser *browser);
/* Selects the thread, and drops a filter that hides it. */
void threads_view_select(struct view *view, struct thread *thread);
struct view *memory_view_open(struct browser *browser, uint64_t address);
/* Reads the heap if it has not yet, and shows what holds the memory. */
void holders_open(struct browser *browser);
/* Asks for an SOS command, and runs it into a view. */
void command_view_ask(struct browser *browser);
void commands_close(struct browser *browser);

/* What a view of one pane needs. */
void view_draw_pane(struct view *view, size_t y, size_t height);
void view_write_pane(struct view *view, struct text *text);
void browser_save(struct browser *browser);
