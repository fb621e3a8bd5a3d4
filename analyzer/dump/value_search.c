#include "dump/value_search.h"

#include "base/parallel.h"

enum {
    PIECE_SIZE = 256 << 10,
    PIECES_IN_ROUND = 64,
};

struct piece {
    uint64_t address;
    struct bytes bytes; /* to the end of its segment, for a word that starts in the piece's last bytes */
    address_list hits;
};

struct round {
    const struct value_search *search;
    struct piece pieces[PIECES_IN_ROUND];
};

static void search_piece(void *context, size_t worker, size_t index)
{
    (void)worker;
    struct round *round = context;
    struct piece *piece = &round->pieces[index];
    const struct bytes bytes = piece->bytes;
    size_t width = round->search->width, step = round->search->unaligned ? 1 : width;
    size_t end = bytes.size < width ? 0 : bytes.size - width + 1;
    uint64_t first = round->search->first, span = round->search->last - first, mask = UINT64_MAX >> (64 - 8 * width);
    end = end < PIECE_SIZE ? end : PIECE_SIZE;
    for (size_t offset = -piece->address % step; offset < end; offset += step) {
        /* A whole word is one load, while a copy of `width` bytes is a call. */
        uint64_t word =
            offset + 8 <= bytes.size ? bytes_u64(bytes, offset) & mask : bytes_integer(bytes, offset, width);
        if (word - first <= span)
            vector_push(&piece->hits, piece->address + offset);
    }
}

bool value_search_next(struct value_search *search, address_list *hits)
{
    const struct dump *dump = search->dump;
    struct round round = {.search = search};
    size_t count = 0;
    if (!search->total)
        vector_each (segment, &dump->segments)
            search->total += segment->bytes.size;
    while (count < PIECES_IN_ROUND && search->segment < dump->segments.count) {
        const struct dump_segment *segment = &dump->segments.items[search->segment];
        struct bytes rest = bytes_from(segment->bytes, search->offset);
        if (rest.size)
            round.pieces[count++] = (struct piece){.address = segment->start + search->offset, .bytes = rest};
        search->searched += rest.size < PIECE_SIZE ? rest.size : PIECE_SIZE;
        search->offset = rest.size > PIECE_SIZE ? search->offset + PIECE_SIZE : 0;
        search->segment += !search->offset;
    }
    parallel_for(count, search_piece, &round);
    hits->count = 0;
    for (size_t i = 0; i < count; i++) {
        vector_each (hit, &round.pieces[i].hits)
            vector_push(hits, *hit);
        vector_free(&round.pieces[i].hits);
    }
    return count;
}
