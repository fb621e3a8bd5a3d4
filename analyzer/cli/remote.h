/* What every command may fetch: a dump that a URL names, and missing files from the user's servers. */
#pragma once

#include "inputs/inputs.h"
#include "inputs/symbol_server.h"

struct options;

struct remote {
    struct symbol_servers servers;
    struct inputs inputs;
    string_list search_folders;
};

/* These give false after they have printed why. */
bool remote_add_server(struct options *options, const char *url, enum server_protocol protocol);
/* If the one operand is a URL, downloads its dump and points the options at it, its log and its payloads. */
bool remote_fetch_operand(struct options *options);
void remote_free(struct remote *remote);
