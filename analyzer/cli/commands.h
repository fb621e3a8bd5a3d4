/* Each command gets the arguments from its own name on, and gives the exit status. */
#pragma once

int collect_command(int argc, char **argv);
int layout_command(int argc, char **argv);
int report_command(int argc, char **argv);
int tui_command(int argc, char **argv);
int run_command(int argc, char **argv);
int sos_command(int argc, char **argv);
int triage_command(int argc, char **argv);

/* Prints the usage of all commands. */
int print_help(void);
