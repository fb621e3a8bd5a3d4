/*
 * The dominator tree at a size that a person can read. Objects that hang below one branch and are reached in the same
 * way form one branch, so a collection's items become one, and so do the nodes of a linked list or a tree.
 */
#pragma once

#include "target/memory/ownership.h"

struct branch {
    uint32_t parent, first_child, next_sibling; /* 0 for none; children are sorted, largest first */
    uint32_t depth;
    struct step step;
    uint32_t example;           /* the place of the member that retains most */
    bool shared;                /* its members can be reached from the parent in more than one way */
    uint64_t count, bytes;      /* of its members */
    uint64_t objects, retained; /* with everything below them */
};

/* Branch 0 is the root. A parent comes before its children. */
typedef VECTOR(struct branch) branch_tree;

/* The caller frees it. */
branch_tree grow_branches(struct ownership *ownership);
/* What `tree` has gained over `other`, which comes from another dump. Branches are matched by their names. */
branch_tree subtract_branches(struct ownership *ownership, const branch_tree *tree, struct ownership *other_ownership,
                              const branch_tree *other);
/* "Bus.Changed" for a label, "Session.buffer: System.Byte[]" for a field, and the type alone for an element. */
void branch_append_name(struct ownership *ownership, const struct branch *branch, struct text *name);
