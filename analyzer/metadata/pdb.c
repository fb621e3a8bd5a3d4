#include "metadata/pdb.h"

#include <stdio.h>
#include <zlib.h>

#include "base/budgets.h"
#include "metadata/tables.h"

enum {
    DOCUMENT_NAME = 0,
    METHOD_DOCUMENT = 0,
    METHOD_SEQUENCE_POINTS = 1,
};

enum {
    DEBUG_ENTRY_SIZE = 28,
    DEBUG_TYPE_CODE_VIEW = 2,
    DEBUG_TYPE_EMBEDDED_PDB = 17,
    DEBUG_TYPE_PDB_CHECKSUM = 19,
    CHECKSUM_TEXT_SIZE = 160,
    PORTABLE_MINOR_VERSION = 0x504d,
    GUID_SIZE = 16,
    MOST_DEFLATE_GAINS = 1032,
};

struct pdb {
    struct metadata *metadata;
    uint8_t *inflated;
};

struct pdb *pdb_open(struct bytes bytes)
{
    struct metadata *metadata = metadata_open(bytes, NULL);
    if (!metadata || !metadata_pdb_id(metadata).data) {
        metadata_close(metadata);
        return NULL;
    }
    struct pdb *pdb = allocate(1, sizeof *pdb);
    pdb->metadata = metadata;
    return pdb;
}

void pdb_close(struct pdb *pdb)
{
    if (!pdb)
        return;
    metadata_close(pdb->metadata);
    free(pdb->inflated);
    free(pdb);
}

/* What an assembly says about its PDB. */
struct pdb_reference {
    char identity[64];
    char checksum[CHECKSUM_TEXT_SIZE]; /* or empty */
    const char *name;
    struct pe_range embedded;
};

/* The entry is an algorithm's name and then the digest. The text goes into an HTTP header, so odd names are refused. */
static void format_checksum(struct bytes entry, char text[static CHECKSUM_TEXT_SIZE])
{
    const char *algorithm = bytes_string(entry, 0);
    if (!algorithm || algorithm[strspn(algorithm, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789")] ||
        2 * entry.size >= CHECKSUM_TEXT_SIZE)
        return;
    size_t length = (size_t)snprintf(text, CHECKSUM_TEXT_SIZE, "%s:", algorithm);
    for (size_t i = length; i < entry.size; i++)
        length += (size_t)snprintf(text + length, CHECKSUM_TEXT_SIZE - length, "%02x", entry.data[i]);
}

/* A ReadyToRun image also has an entry for its native symbols, which is not marked as portable. */
static bool read_reference(struct pe_image *image, struct pdb_reference *reference)
{
    const struct pe_headers *headers = pe_image_headers(image);
    if (!headers)
        return false;
    struct bytes entries = pe_image_optional_bytes(image, pe_directory(headers, PE_DIRECTORY_DEBUG));
    for (size_t i = 0; i < entries.size / DEBUG_ENTRY_SIZE && i < MAX_DEBUG_DIRECTORY_ENTRIES; i++) {
        struct cursor entry = cursor_at(entries, i * DEBUG_ENTRY_SIZE + 10);
        uint16_t minor_version = cursor_u16(&entry);
        uint32_t type = cursor_u32(&entry), size = cursor_u32(&entry);
        struct pe_range range = {cursor_u32(&entry), size};
        if (type == DEBUG_TYPE_EMBEDDED_PDB)
            reference->embedded = range;
        if (type == DEBUG_TYPE_PDB_CHECKSUM && range.size < CHECKSUM_TEXT_SIZE)
            format_checksum(pe_image_optional_bytes(image, range), reference->checksum);
        if (type != DEBUG_TYPE_CODE_VIEW || minor_version != PORTABLE_MINOR_VERSION)
            continue;
        struct bytes code_view = pe_image_optional_bytes(image, range);
        const char *path = bytes_string(code_view, 4 + GUID_SIZE + 4);
        if (path && bytes_start_with(code_view, "RSDS", 4)) {
            pe_format_guid(bytes_from(code_view, 4), reference->identity);
            reference->name = path_name(path);
        }
    }
    return reference->name && *reference->name;
}

static enum file_state judge_pdb(void *context, struct bytes candidate, char identity[static 64])
{
    const struct pdb_reference *reference = context;
    struct pdb *pdb = pdb_open(candidate);
    if (!pdb)
        return FILE_WRONG;
    pe_format_guid(metadata_pdb_id(pdb->metadata), identity);
    pdb_close(pdb);
    return strcmp(identity, reference->identity) == 0 ? FILE_VERIFIED : FILE_WRONG;
}

static struct pdb *open_embedded(struct bytes packed, struct pdb_reference *reference)
{
    uint32_t size = bytes_u32(packed, 4);
    struct bytes deflated = bytes_from(packed, 8);
    if (!bytes_start_with(packed, "MPDB", 4) || size > MAX_PE_COPY_SIZE || size / MOST_DEFLATE_GAINS > deflated.size)
        return NULL;
    uint8_t *inflated = allocate(size, 1);
    z_stream stream = {
        .next_in = (Bytef *)deflated.data, .avail_in = (uInt)deflated.size, .next_out = inflated, .avail_out = size};
    bool whole = inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    char identity[64];
    struct bytes contents = {inflated, size};
    struct pdb *pdb = whole && judge_pdb(reference, contents, identity) == FILE_VERIFIED ? pdb_open(contents) : NULL;
    if (pdb)
        pdb->inflated = inflated;
    else
        free(inflated);
    return pdb;
}

struct pdb *pdb_find(struct pe_image *image)
{
    struct pdb_reference reference = {0};
    if (!read_reference(image, &reference))
        return NULL;
    if (reference.embedded.size)
        return open_embedded(pe_image_optional_bytes(image, reference.embedded), &reference);

    return pdb_open(
        pe_image_find_pdb(image, reference.name, reference.identity, reference.checksum, judge_pdb, &reference)
            ->contents);
}

/* A document's name is stored as a separator, and then the blob of each part of the path. */
static bool append_document_name(const struct metadata *metadata, uint32_t document, struct text *name)
{
    size_t start = name->length;
    struct cursor cursor = cursor_at(metadata_blob_cell(metadata, TABLE_DOCUMENT, document, DOCUMENT_NAME), 0);
    char separator = (char)cursor_u8(&cursor);
    for (bool first = true; cursor_left(&cursor); first = false) {
        struct bytes part = metadata_blob(metadata, cursor_compressed(&cursor));
        if (!part.data || name->length - start + part.size > MAX_METADATA_NAME_LENGTH) {
            cursor.failed = true;
            break;
        }
        text_append_bytes(name, &separator, separator && !first);
        text_append_bytes(name, part.data, part.size);
    }
    if (cursor.failed)
        text_truncate(name, start);
    return !cursor.failed;
}

/* Finds the last visible sequence point at or before the offset. If there is none, gives the method's first. */
bool pdb_source_line(const struct pdb *pdb, uint32_t method_row, uint32_t il_offset, struct text *file, uint32_t *line)
{
    const enum metadata_table table = TABLE_METHOD_DEBUG_INFORMATION;
    struct cursor cursor = cursor_at(metadata_blob_cell(pdb->metadata, table, method_row, METHOD_SEQUENCE_POINTS), 0);
    cursor_compressed(&cursor); /* the locals' signature */
    uint32_t document = metadata_cell(pdb->metadata, table, method_row, METHOD_DOCUMENT);
    if (!document)
        document = cursor_compressed(&cursor);

    uint32_t offset = 0, found_line = 0, found_document = 0;
    for (bool first = true; cursor_left(&cursor); first = false) {
        uint32_t advance = cursor_compressed(&cursor);
        if (!advance && !first) {
            document = cursor_compressed(&cursor);
            continue;
        }
        offset += advance;
        if (offset > il_offset && found_document)
            break;
        uint32_t line_count = cursor_compressed(&cursor), column_count = cursor_compressed(&cursor);
        if (!line_count && !column_count)
            continue; /* hidden */
        found_line += found_document ? (uint32_t)cursor_compressed_signed(&cursor) : cursor_compressed(&cursor);
        found_document = document;
        cursor_compressed(&cursor); /* the column */
    }
    if (cursor.failed || !append_document_name(pdb->metadata, found_document, file))
        return false;
    *line = found_line;
    return true;
}
