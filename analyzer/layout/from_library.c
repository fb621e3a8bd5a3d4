#include "layout/from_library.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#include "dump/elf_format.h"
#include "dump/macho_format.h"
#include "image/pe_headers.h"
#include "layout/descriptor.h"
#include "layout/file.h"

enum {
    ELF_MACHINE = 18,
    MACHO_PROCESSOR = 4,
    MACHO_X64 = 0x1000007,
    MACHO_ARM64 = 0x100000c,
    LONGEST_VERSION = 32,
};

struct library {
    char platform[32], version[LONGEST_VERSION];
    unsigned major;
    struct descriptor *descriptor; /* or NULL */
};

static bool read_platform(struct bytes file, struct library *library, struct error *error)
{
    struct pe_headers pe;
    if (pe_parse_headers(file, &pe)) {
        snprintf(library->platform, sizeof library->platform, "win-x64");
        return pe.machine == PE_MACHINE_X64 || fail(error, "it is a Windows library for another processor than x64");
    }
    bool elf = is_elf(file);
    if (!elf && !is_macho(file))
        return fail(error, "it is neither an ELF file, a PE file nor a Mach-O file for one processor");
    uint32_t processor = elf ? bytes_u16(file, ELF_MACHINE) : bytes_u32(file, MACHO_PROCESSOR);
    bool x64 = processor == (elf ? EM_X86_64 : MACHO_X64);
    if (!x64 && processor != (elf ? EM_AARCH64 : MACHO_ARM64))
        return fail(error, "it is for another processor than x64 and arm64");
    const char *system = !elf ? "osx" : bytes_find(file, "libc.musl-").data ? "linux-musl" : "linux";
    snprintf(library->platform, sizeof library->platform, "%s-%s", system, x64 ? "x64" : "arm64");
    return true;
}

/* Windows' libraries have theirs as four numbers after the signature of VS_FIXEDFILEINFO, in swapped pairs. */
static void read_version_resource(struct bytes file, struct library *library)
{
    static const uint8_t signature[] = {0xbd, 0x04, 0xef, 0xfe, 0, 0, 1, 0};
    const uint8_t *place = file.size ? memmem(file.data, file.size, signature, sizeof signature) : NULL;
    if (!place)
        return;
    struct bytes numbers = bytes_from(file, (size_t)(place - file.data) + sizeof signature);
    snprintf(library->version, sizeof library->version, "%u.%u.%u.%u", bytes_u16(numbers, 2), bytes_u16(numbers, 0),
             bytes_u16(numbers, 6), bytes_u16(numbers, 4));
}

static void read_version(struct bytes file, struct library *library)
{
    static const char MARK[] = "@(#)Version ";
    struct bytes version = bytes_from(bytes_find(file, MARK), strlen(MARK));
    for (size_t i = 0; i + 1 < LONGEST_VERSION && bytes_u8(version, i) && strchr("0123456789.", version.data[i]); i++)
        library->version[i] = (char)version.data[i];
    if (!version.data)
        read_version_resource(file, library);
    /* The files of .NET Core 3.1 say 4.700. */
    library->major = starts_with(library->version, "4.700.") ? 3 : (unsigned)strtoul(library->version, NULL, 10);
    /* Builds for testing say 42.42.42.42424. */
    if (starts_with(library->version, "42.42."))
        library->major = 0;
}

unsigned library_release(struct bytes file)
{
    struct library library = {0};
    read_version(file, &library);
    return library.major;
}

/* The library also holds the GC's descriptors, which descriptor_parse() refuses. */
static struct descriptor *find_descriptor(struct bytes file)
{
    static const char START[] = "{\"version\":";
    for (struct bytes text = bytes_find(file, START); text.data; text = bytes_find(bytes_from(text, 1), START)) {
        struct descriptor *descriptor = descriptor_parse(text);
        if (descriptor)
            return descriptor;
    }
    return NULL;
}

/* The library's own release if that is built in, and else the newest one before it. */
static const char *closest_builtin(const struct library *library, struct layout *layout)
{
    for (const struct builtin_layout *builtin = builtin_layouts; builtin->name; builtin++) {
        struct error error;
        if (layout_load_builtin(layout, builtin->name, &error) && strcmp(layout->platform, library->platform) == 0 &&
            (layout->major == library->major ||
             (library->descriptor && (layout->major < library->major || !library->major))))
            return builtin->name;
    }
    return NULL;
}

static void append_differences(const struct layout *base, const struct layout *layout, struct text *file)
{
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        if (layout->has[key] && (!base->has[key] || base->value[key] != layout->value[key]))
            text_format(file, "%s %" PRId64 "\n", layout_keys[key].name, (int64_t)layout->value[key]);
        else if (base->has[key] && !layout->has[key])
            text_format(file, "%s none  # others of its type have moved\n", layout_keys[key].name);
    }
}

static bool write_layout(const struct library *library, struct text *file, struct error *error)
{
    struct layout base;
    const char *parent = closest_builtin(library, &base);
    if (!parent)
        return fail(error, "it has no contract descriptor, and no layout of .NET %u on %s is built in", library->major,
                    library->platform);
    text_format(file, "# .NET %u on %s, from the library of version %s.\nformat 1\ninherit %s\nruntime %u\n",
                library->major, library->platform, library->version, parent, library->major);
    struct layout layout = base;
    if (library->descriptor)
        descriptor_apply(library->descriptor, &layout);
    append_differences(&base, &layout, file);
    return true;
}

bool layout_from_library(struct bytes library_file, struct text *file, struct error *error)
{
    struct library library = {0};
    if (!read_platform(library_file, &library, error))
        return false;
    read_version(library_file, &library);
    library.descriptor = find_descriptor(library_file);
    bool is_runtime = library.descriptor || bytes_find(library_file, "coreclr_initialize").data;
    /* Only asserts name the source files. */
    bool is_checked = bytes_find(library_file, "methodtable.cpp").data;
    bool written = false;
    if (!is_runtime)
        fail(error, "it holds no .NET runtime");
    else if (!library.descriptor && (is_checked || !library.major))
        fail(error, "it is %s without a contract descriptor, so only a dump of it shows its offsets; name a dump",
             is_checked ? "a checked build" : "a runtime of an unknown release");
    else
        written = write_layout(&library, file, error);
    descriptor_free(library.descriptor);
    return written;
}
