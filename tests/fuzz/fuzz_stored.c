/* Stored files. An input is a file without its padding, after one byte that says which checksums
 * to leave as they are; the others are put right, so that parsing is reached. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "rig.h"
#include "store/stored_file.h"
#include "wire/codec.h"

#define DATA_ALIGNMENT 4096
#define MAX_GROUP 3

/* Written out again here, so that a change to the format does not go unnoticed. */
typedef struct preamble {
    char magic[8];
    uint32_t format, header_bytes;
    uint64_t version, data_checksum, header_checksum, checksum;
} preamble;

enum { STALE_DATA_CHECKSUM = 1, STALE_HEADER_CHECKSUM, STALE_CHECKSUM };

static int files_loaded, files_damaged;

/* Leaves `in` at the data. Returns whether every checksum is right. */
static bool write_file(choices *in, int file) {
    const int stale = choose(in, 256);
    preamble p;
    choose_bytes(in, &p, sizeof p);
    const size_t left = (size_t)(in->end - in->at);
    const size_t header_bytes = p.header_bytes < left ? p.header_bytes : left;
    const uint8_t *header = in->at;
    in->at += header_bytes;
    p.data_checksum = XXH3_64bits(in->at, left - header_bytes) + (stale == STALE_DATA_CHECKSUM);
    p.header_checksum = XXH3_64bits(header, header_bytes) + (stale == STALE_HEADER_CHECKSUM);
    p.checksum = XXH3_64bits(&p, offsetof(preamble, checksum)) + (stale == STALE_CHECKSUM);
    const off_t data_offset =
        (off_t)((sizeof p + header_bytes + DATA_ALIGNMENT - 1) / DATA_ALIGNMENT * DATA_ALIGNMENT);
    require(write(file, &p, sizeof p) >= 0 && write(file, header, header_bytes) >= 0 &&
                (header_bytes < p.header_bytes || ftruncate(file, data_offset) == 0) &&
                pwrite(file, in->at, left - header_bytes, data_offset) >= 0,
            "cannot write the file");
    return stale < STALE_DATA_CHECKSUM || stale > STALE_CHECKSUM;
}

static void check_loaded(tenant *t, const edition *e, choices data) {
    for (int i = 0; i < e->member_count; i++) {
        uint8_t got[MAX_INPUT_BYTES];
        const size_t bytes = desc_bytes(&e->members[i].desc);
        ad_error err;
        require(bytes <= (size_t)(data.end - data.at) && bytes == e->storages[i]->bytes &&
                    storage_copy(t, e->storages[i], COPY_TO_HOST, 0, got, bytes, &err) == AD_OK &&
                    memcmp(got, data.at, bytes) == 0,
                "member %d does not hold the file's data", i);
        require(edition_find(e, wire_bytes(e->members[i].name)) == i, "member %d is not found", i);
        data.at += bytes;
    }
    require(!choices_left(&data), "data was left over");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tenant *t = &rig_begin(RIG_CPU)->janitor;
    const int file = memfd_create("stored", 0);
    choices in = {data, data + size};
    const bool sums_are_right = write_file(&in, file);
    edition *e = NULL;
    ad_error err;
    ad_status status = stored_file_describe(file, t->account, &e, &err);
    if (status == AD_OK) status = stored_file_load(t, file, e, &e->storages, &err);
    if (status == AD_OK) {
        require(sums_are_right, "a wrong checksum was accepted");
        check_loaded(t, e, in);
    } else {
        require(status == AD_STORAGE_ERROR || status == AD_QUOTA_EXCEEDED, "%s: %s",
                ad_status_name(status), err.message);
    }
    ++*(status == AD_OK ? &files_loaded : &files_damaged);
    edition_unref(t, e);
    close(file);
    rig_end();
    return 0;
}

size_t fuzz_example(choices *random, uint8_t out[MAX_INPUT_BYTES]) {
    static const char *const labels[MAX_GROUP] = {"bias", "gain", "weight"};
    array_desc descs[MAX_GROUP];
    Arrayd__Array views[MAX_GROUP];
    Arrayd__Member members[MAX_GROUP], *list[MAX_GROUP];
    const size_t count = 1 + (size_t)choose(random, 256) % MAX_GROUP;
    Arrayd__Entry entry = {MESSAGE(entry), "table", .version = 7, .n_members = count,
                           .members = list};
    size_t data_bytes = 0;
    for (size_t i = 0; i < count && i < MAX_GROUP; i++) {
        const int64_t dim[] = {choose(random, 4), 1, 2};
        const ad_dtype dtype = choose_dtype(random);
        const ad_placement placement = choose(random, 4) ? AD_DEVICE : AD_HOST;
        desc_dense(&descs[i], dtype, placement, choose(random, 4), dim, AD_ROW_MAJOR);
        data_bytes += desc_bytes(&descs[i]);
        if (rarely(random)) descs[i].dim[0] = INT64_C(1) << choose(random, 63);
        array_encode(&descs[i], &views[i]);
        members[i] = (Arrayd__Member){MESSAGE(member), wire_bytes(count > 1 ? labels[i] : ""),
                                      .view = &views[i]};
        list[i] = &members[i];
    }
    out[0] = (uint8_t)choose(random, 32);
    uint8_t *header = out + 1 + sizeof(preamble);
    const preamble p = {"ARRAYD\r\n", 1, (uint32_t)arrayd__entry__pack(&entry, header),
                        entry.version};
    memcpy(out + 1, &p, sizeof p);
    choose_data(random, header + p.header_bytes, data_bytes);
    return 1 + sizeof p + p.header_bytes + data_bytes;
}

void fuzz_require_reach(void) {
    require(files_loaded > 100 && files_damaged > 100, "%d files loaded, and %d were damaged",
            files_loaded, files_damaged);
}
