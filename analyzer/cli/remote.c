#include "cli/remote.h"

#include "base/budgets.h"
#include "cli/options.h"
#include "inputs/input_log.h"
#include "inputs/url.h"

bool remote_add_server(struct options *options, const char *url, enum server_protocol protocol)
{
    if (!is_url(url))
        return !complain("a server's address must begin with http:// or https://");
    vector_push(&options->remote->servers.list, (struct symbol_server){.url = url, .protocol = protocol});
    options->target.files.download = symbol_servers_download;
    options->target.files.download_context = &options->remote->servers;
    return true;
}

bool remote_fetch_operand(struct options *options)
{
    if (options->help || options->operands.count != 1 || !is_url(options->operands.items[0]))
        return true;
    struct remote *remote = options->remote;
    struct arena *arena = &remote->inputs.arena;
    const char *url = options->operands.items[0];
    struct error error;
    remote->inputs.options = (struct input_options){remote->servers.cache, (uint64_t)DEFAULT_UNPACK_MIB << 20};
    const struct input *input = inputs_add_single_dump(&remote->inputs, url, &error);
    if (!input)
        return !complain("%s: %s", url_redacted(url, arena), error.message);
    options->operands.items[0] = input->place.local;
    remote->search_folders = input_search_folders(input, &options->target.files);
    options->target.files.search_directories = remote->search_folders.items;
    options->target.files.search_directory_count = remote->search_folders.count;
    if (input->work_item && !options->analysis.log_path && !options->analysis.no_files) {
        struct dump *dump = dump_open(input->place.local, NULL);
        options->analysis.log_path = dump ? find_input_log(input, dump->pid, arena) : NULL;
        dump_close(dump);
    }
    return true;
}

void remote_free(struct remote *remote)
{
    symbol_servers_free(&remote->servers);
    inputs_free(&remote->inputs);
    vector_free(&remote->search_folders);
    free(remote);
}
