#include "inputs/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#include "base/budgets.h"
#include "base/folder.h"
#include "base/late_library.h"
#include "base/progress.h"
#include "inputs/cache.h"

// clang-format off
#define ARCHIVE_FUNCTIONS(X) \
    X(archive_read_new) \
    X(archive_read_free) \
    X(archive_read_open_filename) \
    X(archive_read_next_header) \
    X(archive_read_data_block) \
    X(archive_error_string) \
    X(archive_read_support_format_zip) \
    X(archive_read_support_format_tar) \
    X(archive_read_support_format_7zip) \
    X(archive_read_has_encrypted_entries) \
    X(archive_read_support_filter_gzip) \
    X(archive_read_support_filter_xz) \
    X(archive_read_support_filter_zstd) \
    X(archive_read_support_filter_bzip2) \
    X(archive_read_support_filter_lz4) \
    X(archive_entry_pathname) \
    X(archive_entry_hardlink) \
    X(archive_entry_filetype)
// clang-format on

enum {
    READ_SIZE = 1 << 18,
    HOLE_SIZE = 1 << 12,
};

struct unpacker {
    struct {
        ARCHIVE_FUNCTIONS(LATE_POINTER)
    } library;
    struct archive *archive;
    struct arena arena;
    const char *folder;
    uint64_t size, limit;
    struct error *error;
};

static bool fail_writing(struct unpacker *unpacker)
{
    return fail(unpacker->error, "cannot write below %s: %s; --cache names another folder", unpacker->folder,
                strerror(errno));
}

static bool fail_reading(struct unpacker *unpacker)
{
    if (unpacker->library.archive_read_has_encrypted_entries(unpacker->archive) > 0)
        return fail(unpacker->error, "the archive is encrypted; unpack it with its password first");
    const char *cause = unpacker->library.archive_error_string(unpacker->archive);
    return fail(unpacker->error, "the archive is cut or damaged: %s", cause ? cause : "it ends too soon");
}

/* Pages of zeros become holes, since dumps are mostly zeros. */
static bool write_sparsely(int descriptor, const uint8_t *data, size_t size, uint64_t offset)
{
    static const uint8_t zeros[HOLE_SIZE];
    size_t start = 0;
    for (size_t at = 0; at + HOLE_SIZE <= size; at += HOLE_SIZE) {
        if (memcmp(data + at, zeros, HOLE_SIZE) != 0)
            continue;
        if (!write_at(descriptor, data + start, at - start, offset + start))
            return false;
        start = at + HOLE_SIZE;
    }
    return write_at(descriptor, data + start, size - start, offset + start);
}

/* The sizes that an archive declares are not trusted; what it yields is counted. */
static bool copy_data(struct unpacker *unpacker, int descriptor)
{
    uint64_t end = 0;
    for (int status = ARCHIVE_OK; status != ARCHIVE_EOF;) {
        const void *data = NULL;
        size_t size = 0;
        la_int64_t offset = 0;
        status = unpacker->library.archive_read_data_block(unpacker->archive, &data, &size, &offset);
        if (status != ARCHIVE_OK && status != ARCHIVE_EOF)
            return fail_reading(unpacker);
        /* At the end of an entry, the offset is its full size, with any hole that ends it. */
        end = (uint64_t)offset + size > end ? (uint64_t)offset + size : end;
        if (offset < 0 || end > unpacker->limit - unpacker->size)
            return fail(unpacker->error, "the archive unpacks to more than %" PRIu64 " MiB; see --unpack-limit",
                        unpacker->limit >> 20);
        if (size && !write_sparsely(descriptor, data, size, (uint64_t)offset))
            return fail_writing(unpacker);
    }
    unpacker->size += end;
    return ftruncate(descriptor, (off_t)end) == 0 || fail_writing(unpacker);
}

static const char *place_of(struct unpacker *unpacker, const char *name)
{
    return arena_format(&unpacker->arena, "%s/%s", unpacker->folder, safe_relative_path(name, &unpacker->arena));
}

static bool unpack_entry(struct unpacker *unpacker, struct archive_entry *entry, unsigned index)
{
    const char *name = unpacker->library.archive_entry_pathname(entry);
    const char *original = unpacker->library.archive_entry_hardlink(entry);
    if (!original && unpacker->library.archive_entry_filetype(entry) != AE_IFREG)
        return true;
    const char *path = place_of(unpacker, name ? name : arena_format(&unpacker->arena, "unnamed-%u", index));
    print_progress("unpacking %s", path_name(path));
    if (!make_parent_folders(path, unpacker->error))
        return false;
    unlink(path);
    if (original)
        return link(place_of(unpacker, original), path) == 0 || errno == ENOENT ||
               fail(unpacker->error, "cannot create %s: %s", path, strerror(errno));
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0)
        return fail(unpacker->error, "cannot create %s: %s", path, strerror(errno));
    bool copied = copy_data(unpacker, descriptor);
    close(descriptor);
    if (!copied)
        unlink(path);
    return copied;
}

static bool unpack_entries(struct unpacker *unpacker, const char *path)
{
    struct archive *archive = unpacker->archive;
    unpacker->library.archive_read_support_format_zip(archive);
    unpacker->library.archive_read_support_format_tar(archive);
    unpacker->library.archive_read_support_format_7zip(archive);
    unpacker->library.archive_read_support_filter_gzip(archive);
    unpacker->library.archive_read_support_filter_xz(archive);
    unpacker->library.archive_read_support_filter_zstd(archive);
    unpacker->library.archive_read_support_filter_bzip2(archive);
    unpacker->library.archive_read_support_filter_lz4(archive);
    if (unpacker->library.archive_read_open_filename(archive, path, READ_SIZE) != ARCHIVE_OK)
        return fail(unpacker->error, "the archive is damaged, or is no zip, tar or 7z (%s); unpack it yourself",
                    unpacker->library.archive_error_string(archive));
    for (unsigned index = 0; index < MAX_ARCHIVE_ENTRIES; index++) {
        struct archive_entry *entry;
        int status = unpacker->library.archive_read_next_header(archive, &entry);
        if (status == ARCHIVE_EOF)
            return true;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail_reading(unpacker);
        bool unpacked = unpack_entry(unpacker, entry, index);
        arena_free(&unpacker->arena);
        if (!unpacked)
            return false;
    }
    return fail(unpacker->error, "the archive has more than %d entries", MAX_ARCHIVE_ENTRIES);
}

static bool unpack(const char *path, const char *folder, uint64_t limit, struct error *error)
{
    static const char *const files[] = {"libarchive.so.13", NULL};
    static const char *const names[] = {ARCHIVE_FUNCTIONS(LATE_NAME) NULL};
    struct unpacker unpacker = {.folder = folder, .limit = limit, .error = error};
    if (!late_library_load(files, names, &unpacker.library, error))
        return false;
    unpacker.archive = unpacker.library.archive_read_new();
    if (!unpacker.archive)
        return fail(error, "libarchive could not start");
    /* libarchive converts names to the locale's encoding, and drops those that do not fit. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), previous = uselocale(utf8);
    bool unpacked = unpack_entries(&unpacker, path);
    uselocale(previous);
    if (utf8)
        freelocale(utf8);
    unpacker.library.archive_read_free(unpacker.archive);
    clear_progress();
    return unpacked;
}

bool unpack_archive(const char *path, const char *cache, uint64_t limit, struct arena *arena, const char **folder,
                    struct error *error)
{
    *folder = arena_format(arena, "%s/archives/%016" PRIx64, cache, hash_file_identity(0, path));
    /* The state file is locked while unpacking. One byte in it marks the folder as complete. */
    int state = lock_cache_entry(arena_format(arena, "%s.state", *folder), error);
    bool whole = state >= 0 && lseek(state, 0, SEEK_END) > 0 && path_exists(*folder);
    if (state >= 0 && !whole && ftruncate(state, 0) == 0) {
        whole = unpack(path, *folder, limit, error);
        write_at(state, "\n", whole, 0);
    }
    if (state >= 0)
        close(state);
    if (!path_exists(*folder))
        *folder = NULL;
    return whole;
}
