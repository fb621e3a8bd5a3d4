/* Every limit on work that a dump can ask for. A walk that reaches one stops and says so. */
#pragma once

/* Containers and images */

/* Metadata and logs */

/* The runtime's structures */

/* Stacks */

/* Front ends */
