/* Each command gets the arguments from its own name on, and gives the exit status. */
#pragma once

#include <stdbool.h>

int collect_command(int argc, char **argv);
int diff_command(int argc, char **argv);
int memory_command(int argc, char **argv);
int layout_command(int argc, char **argv);
int report_command(int argc, char **argv);
int tui_command(int argc, char **argv);
int run_command(int argc, char **argv);
int sos_command(int argc, char **argv);
int triage_command(int argc, char **argv);

/* Prints the usage of all commands. */
int print_help(void);
int print_command_help(const char *name);
int print_version(void);
bool is_command_name(const char *word);
