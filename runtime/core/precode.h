/*
 * Every call goes through its method's FixupPrecode, which jumps to a target. At first that is the prestub, which
 * compiles the method and makes the code the target. Promotion sends the precode back to the prestub.
 */
#pragma once

#include "core/types.h"

/* Called when the prestub has set a target and is about to check it. It lets a program force an interleaving. */
extern void (*g_afterPublishingCode)(struct MethodDesc *method);

void *AllocateFixupPrecode(struct MethodDesc *method);
/* In cooperative mode. */
void CallMethod(struct MethodDesc *method);

/* In preemptive mode. */
void LockCodeVersions(void);
void UnlockCodeVersions(void);
/* Has the next call compile the method anew. The caller is to hold the code versioning lock. */
void PromoteMethod(struct MethodDesc *method);
