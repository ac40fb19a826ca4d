#include "accounts.h"
#include "array_file.h"
#include "command.h"
#include "listing.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MEMBER };
enum { ATTEMPTS = 10 };

/* What is to be saved. */
typedef struct contents {
    listing list; /* holds the members' names */
    int count;
    const char *members[SAFETENSORS_MAX_ARRAYS];
    ad_array *arrays[SAFETENSORS_MAX_ARRAYS];
} contents;

static const char *without_user(const char *name) {
    const char *colon = strchr(name, ':');
    return colon ? colon + 1 : name;
}

/* In a container the daemon may know a user by another number, so any owner's entry beats none.
 * It only suggests which members to ask for; whose they are, the daemon decides. */
static listed_name find(listing *list, const char *name) {
    uint32_t owner = geteuid();
    if (without_user(name) != name) {
        char user[sizeof list->entries->name];
        snprintf(user, sizeof user, "%.*s", (int)strcspn(name, ":"), name);
        find_user(user, &owner);
    }
    listed_name best = {0};
    for (listed_name next; (next = listing_next(list)).count > 0;)
        if (strcmp(next.members->name, without_user(name)) == 0 &&
            (best.count == 0 || next.members->owner == owner))
            best = next;
    return best;
}

static uint64_t version_of(listed_name name) {
    return name.count > 0 ? name.members->version : 0;
}

static ad_status open_members(ad_client *client, const char *name, listed_name listed,
                              contents *c) {
    c->count = 1; /* a name that is not listed is still asked for, so that the daemon says why */
    c->members[0] = "";
    for (int i = 0; i < listed.count && i < SAFETENSORS_MAX_ARRAYS; c->count = ++i)
        c->members[i] = listed.members[i].member;
    return ad_open_group(client, name, c->count, c->members, c->arrays);
}

/* A version published between listing and opening may have other members, so it lists again. */
static bool open_all(ad_client *client, const char *name, contents *c) {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        free(c->list.entries);
        if (!listing_fetch(&c->list, client)) return false;
        const listed_name listed = find(&c->list, name);
        const ad_status status = open_members(client, name, listed, c);
        if (status == AD_OK && !*c->members[0]) return true;

        listing after;
        if (!listing_fetch(&after, client)) return false;
        const bool unchanged = version_of(find(&after, name)) == version_of(listed);
        free(after.entries);
        if (unchanged) return status == AD_OK || report_library_error(NULL);
        for (int i = 0; i < c->count; i++)
            ad_release(c->arrays[i]);
    }
    report(name, "was published anew during each of %d attempts to open it", ATTEMPTS);
    return false;
}

static bool open_one(ad_client *client, const char *name, const char *member, contents *c) {
    c->count = 1;
    c->members[0] = member;
    return ad_open_group(client, name, 1, c->members, c->arrays) == AD_OK ||
           report_library_error(NULL);
}

static bool save(const arguments *args, contents *c, output *out) {
    const char *name = args->operands[0], *path = args->operands[1];
    const bool is_group = *c->members[0] && !args->options[MEMBER];
    if (is_group && has_suffix(path, ".npy")) {
        report(name, "is a group; name a .safetensors file, or choose one array with --member");
        return false;
    }
    const bool as_npy = !is_group && !has_suffix(path, ".safetensors");
    if (!check_output_name(path, as_npy ? ".npy" : ".safetensors")) return false;
    if (as_npy) return save_array(c->arrays[0], out);
    if (!*c->members[0]) c->members[0] = without_user(name);
    return save_group(c->count, c->members, c->arrays, out);
}

static bool fetch(const arguments *args, ad_client *client, output *out) {
    const char *name = args->operands[0], *member = args->options[MEMBER];
    contents c = {0};
    const bool saved = (member ? open_one(client, name, member, &c) : open_all(client, name, &c)) &&
                       save(args, &c, out) && output_commit(out);
    free(c.list.entries);
    return saved;
}

static int run(const arguments *args) {
    output out;
    bool succeeded = output_open(&out, args->operands[1]);
    if (succeeded) {
        ad_client *client = ad_connect(args->socket);
        succeeded = client ? fetch(args, client, &out) : report_library_error(NULL);
        ad_disconnect(client);
    }
    output_close(&out);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command get_command = {
    .name = "get",
    .operands = {"NAME", "FILE"},
    .summary = "Save a named array as .npy, or a group as safetensors.",
    .details = "USER:NAME is another user's. A file named - is standard output.\n"
               "One array is saved as safetensors too, if FILE ends in .safetensors.",
    .options = {[MEMBER] = {"member", "MEMBER", "save only this array of a group"}},
    .run = run,
};
