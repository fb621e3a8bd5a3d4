/* The words in which reports and front ends tell of a wait. They go into `arena`, and are not escaped. */
#pragma once

#include "target/async/frames.h"
#include "target/waits/graph.h"

/* Program.cache (System.Object 0x7f1efdc2f370); the static constructor of Ledger.Rates; thread 51423 "worker" */
const char *describe_node(const struct wait_graph *graph, const struct wait_node *node, struct arena *arena);
/* The same, and what stands behind it up to the next thread: Program.cache (...), which thread 51423 holds */
const char *describe_awaited(const struct wait_graph *graph, const struct wait_node *node, struct arena *arena);
/* The shortest name that tells it from others, with no address: Program.cache, Store.Save. NULL when it has none. */
const char *node_label(const struct wait_graph *graph, const struct wait_node *node);
/* Of its object or its static constructor; or NULL. */
const char *node_type_name(const struct wait_graph *graph, const struct wait_node *node);

/* Store.Save (Store.cs:9) */
const char *describe_async_frame(struct target *target, struct async_frame *frame, struct arena *arena);
/* The innermost method of an async method's task, or NULL. */
struct async_frame *node_async_frame(const struct wait_graph *graph, const struct wait_node *node);
/* Who is doing the work of an async method: a thread that runs it, else the innermost method of the application. */
const struct wait_node *node_worker(const struct wait_graph *graph, const struct wait_node *node);
/* The innermost frame that tells what a thread is doing: the application's, else the framework's, else a native one. */
const struct frame *thread_telling_frame(struct target *target, struct thread *thread);
/* Its function, without a line; or NULL. */
const char *thread_function(struct target *target, struct thread *thread);
/* Program.Refresh (Program.cs:12), for a thread or an async method; or NULL. */
const char *describe_place(const struct wait_graph *graph, const struct wait_node *node, struct arena *arena);
/* "runs in Forms.Check (Forms.cs:7)", or "waits in ... for ...". `count` threads or methods are its subject. */
const char *describe_doing(const struct wait_graph *graph, const struct wait_node *node, size_t count,
                           struct arena *arena);
