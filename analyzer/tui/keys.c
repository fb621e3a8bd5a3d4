#include "tui/keys.h"

#include "tui/terminal.h"

const struct binding bindings[] = {
    {REQUEST_OPEN, {PRESS_ENTER}, "Enter", "open what the selected line names", "Look deeper"},
    {REQUEST_BACK, {PRESS_ESCAPE, PRESS_BACKSPACE}, "Esc  Backspace", "come back; clear the filter", NULL},
    {REQUEST_DAMAGE, {'x'}, "x", "the corrupted word; again for the next one", NULL},
    {REQUEST_FINDINGS, {'f'}, "f", "all findings, and what was checked", NULL},
    {REQUEST_MEMORY, {'v'}, "v", "view the memory that the selected line names", NULL},
    {REQUEST_HOLDERS, {'M'}, "M", "what holds the memory, as a tree", NULL},
    {REQUEST_ADDRESS, {'a'}, "a", "go to an address", NULL},
    {REQUEST_COMMAND, {':'}, ":", "run an SOS command on the selected thread", NULL},
    {REQUEST_THREADS, {'t'}, "t", "back to the thread list", NULL},

    {REQUEST_SEARCH, {'/'}, "/", "filter by name, id, state or frame; elsewhere, search", "Threads"},
    {REQUEST_NEXT_MATCH, {'n'}, "n  N", "next and previous match", NULL},
    {REQUEST_PREVIOUS_MATCH, {'N'}, NULL, NULL, NULL},
    {REQUEST_GROUP, {'e'}, "e", "group threads with equal stacks", NULL},
    {REQUEST_NATIVE, {'m'}, "m", "managed frames only: hide the native ones", NULL},
    {REQUEST_SORT, {'s'}, "s", "sort by relevance, id, managed id, name, place or depth", NULL},
    {REQUEST_OWNER, {'o'}, "o", "from a waiter to the thread or async stack it waits for", NULL},
    {REQUEST_ASYNC, {'A'}, "A", "the pending async methods, as stacks", NULL},

    {REQUEST_DOWN, {'j', PRESS_DOWN, PRESS_CONTROL('n')}, "j  k  Down  Up", "a line down or up", "Move"},
    {REQUEST_UP, {'k', PRESS_UP, PRESS_CONTROL('p')}, NULL, NULL, NULL},
    {REQUEST_LEFT, {'h', PRESS_LEFT}, "h  l  Left  Right", "scroll sideways", NULL},
    {REQUEST_RIGHT, {'l', PRESS_RIGHT}, NULL, NULL, NULL},
    {REQUEST_PAGE_DOWN, {PRESS_PAGE_DOWN, PRESS_CONTROL('f'), ' '}, "PgDn  PgUp  ^F  ^B", "a page down or up", NULL},
    {REQUEST_PAGE_UP, {PRESS_PAGE_UP, PRESS_CONTROL('b')}, NULL, NULL, NULL},
    {REQUEST_HALF_DOWN, {PRESS_CONTROL('d')}, "^D  ^U", "half a page down or up", NULL},
    {REQUEST_HALF_UP, {PRESS_CONTROL('u')}, NULL, NULL, NULL},
    {REQUEST_FIRST, {'g', PRESS_HOME}, "g  G  Home  End", "the first or the last line", NULL},
    {REQUEST_LAST, {'G', PRESS_END}, NULL, NULL, NULL},
    {REQUEST_NEXT_STOP, {PRESS_TAB}, "Tab  Shift-Tab", "the next pane; elsewhere, the next line that opens", NULL},
    {REQUEST_PREVIOUS_STOP, {PRESS_BACK_TAB}, NULL, NULL, NULL},

    {REQUEST_SAVE, {'w'}, "w", "write this view to a text file", "Other"},
    {REQUEST_HELP, {'?', PRESS_F1}, "?", "this list", NULL},
    {REQUEST_REDRAW, {PRESS_CONTROL('l')}, "^L", "redraw", NULL},
    {REQUEST_QUIT, {'q', PRESS_INTERRUPT, PRESS_HANG_UP}, "q", "quit", NULL},
};

const size_t binding_count = COUNT_OF(bindings);

enum request request_for_key(int key)
{
    for (size_t i = 0; key != PRESS_NOTHING && i < binding_count; i++)
        for (size_t k = 0; k < COUNT_OF(bindings[i].keys); k++)
            if (bindings[i].keys[k] == key)
                return bindings[i].request;
    return REQUEST_NONE;
}
