/* Usage: list-reads DUMP. Prints the reader, file offset, address and size of each word that the report reads. */
#include <inttypes.h>
#include <stdio.h>

#include "read_trace.h"

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    read_trace reads = trace_report(argv[1]);
    int status = reads.count ? 0 : 1;
    vector_each (read, &reads)
        printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %u\n", read->reader, read->offset, read->address, read->size);
    vector_free(&reads);
    return status;
}
