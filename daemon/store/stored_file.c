#include "store/stored_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL /* for a hash state on the stack */
#include <xxhash.h>

#define MAGIC "ARRAYD\r\n"
#define FORMAT 1
#define ALIGNMENT 4096 /* of the data, and what a file is charged in */
#define CHUNK_BYTES ((size_t)1 << 20)
#define MAX_HEADER_BYTES (2 * MAX_FRAME_BYTES)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files and frames are little-endian");

/* The file's first bytes. The header follows at once: a packed Entry. */
typedef struct preamble {
    char magic[8];
    uint32_t format;
    uint32_t header_bytes;
    uint64_t version; /* the edition's, so that loading need not unpack the header again */
    uint64_t data_checksum;
    uint64_t header_checksum;
    uint64_t checksum; /* of the fields above */
} preamble;

static uint64_t round_up(uint64_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static uint64_t data_offset(const preamble *p) {
    return round_up(sizeof *p + p->header_bytes);
}

uint64_t stored_file_cost(uint64_t file_bytes) {
    return file_bytes > 0 ? round_up(file_bytes) : ALIGNMENT;
}

void error_from_disk(ad_error *err) {
    const bool full = errno == ENOSPC || errno == EDQUOT;
    error_set(err, AD_STORAGE_ERROR, "%s.", errno_text(errno).text);
    if (full) error_hint(err, AD_FIX_NONE, "Free space in the daemon's state directory.");
}

static ad_status damaged(const char *how, ad_error *err) {
    return fail_hint(err, AD_STORAGE_ERROR, "Publish it again, or restore the file from a backup.",
                     "its file is damaged: %s.", how);
}

static ad_status write_at(int file, const void *data, size_t bytes, uint64_t offset,
                          ad_error *err) {
    for (size_t done = 0; done < bytes;) {
        const ssize_t count =
            pwrite(file, (const char *)data + done, bytes - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR) return fail_disk(err);
        if (count > 0) done += (size_t)count;
    }
    return AD_OK;
}

static ad_status read_at(int file, void *data, size_t bytes, uint64_t offset, ad_error *err) {
    for (size_t done = 0; done < bytes;) {
        const ssize_t count =
            pread(file, (char *)data + done, bytes - done, (off_t)(offset + done));
        if (count == 0) return damaged("it is cut short", err);
        if (count < 0 && errno != EINTR) return fail_disk(err);
        if (count > 0) done += (size_t)count;
    }
    return AD_OK;
}

/* Members' data passes between file and storages a chunk at a time, and is hashed on its way. */
typedef struct data_stream {
    XXH3_state_t hash;
    tenant *tenant;
    int file;
    bool saving;
    uint64_t offset;
    void *chunk;
} data_stream;

static ad_status pass_storage(data_stream *d, storage *s, ad_error *err) {
    for (size_t done = 0; done < s->bytes; done += CHUNK_BYTES) {
        const size_t bytes = s->bytes - done < CHUNK_BYTES ? s->bytes - done : CHUNK_BYTES;
        if (d->saving) {
            TRY(storage_copy(d->tenant, s, COPY_TO_HOST, done, d->chunk, bytes, err));
            TRY(write_at(d->file, d->chunk, bytes, d->offset, err));
            /* Only a hint: it sets the disk to work now, instead of at the final sync. */
            if (bytes == CHUNK_BYTES)
                sync_file_range(d->file, (off_t)d->offset, (off_t)bytes, SYNC_FILE_RANGE_WRITE);
        } else {
            TRY(read_at(d->file, d->chunk, bytes, d->offset, err));
            TRY(storage_copy(d->tenant, s, COPY_TO_DEVICE, done, d->chunk, bytes, err));
        }
        XXH3_64bits_update(&d->hash, d->chunk, bytes);
        d->offset += bytes;
    }
    return AD_OK;
}

static ad_status pass_data(data_stream *d, storage *const *storages, int count, uint64_t *checksum,
                           ad_error *err) {
    d->chunk = malloc(CHUNK_BYTES);
    ad_status status = d->chunk ? AD_OK : fail_memory(err);
    XXH3_64bits_reset(&d->hash);
    for (int i = 0; i < count && status == AD_OK; i++)
        status = pass_storage(d, storages[i], err);
    *checksum = XXH3_64bits_digest(&d->hash);
    free(d->chunk);
    return status;
}

static ad_status write_with(tenant *t, int file, edition *e, arena *memory, ad_error *err) {
    Arrayd__Entry entry;
    TRY(edition_encode(e, memory, &entry, err));
    preamble p = {MAGIC, FORMAT, (uint32_t)arrayd__entry__get_packed_size(&entry), e->version};
    uint8_t *header = arena_alloc(memory, p.header_bytes);
    if (!header) return fail_memory(err);
    p.header_checksum = XXH3_64bits(header, arrayd__entry__pack(&entry, header));

    const uint64_t file_bytes = data_offset(&p) + edition_data_bytes(e);
    TRY(account_charge(e->owner, RESOURCE_DISK_BYTES, stored_file_cost(file_bytes), err));
    e->disk_bytes = stored_file_cost(file_bytes);
    if (ftruncate(file, (off_t)file_bytes) != 0) return fail_disk(err);

    data_stream data = {.tenant = t, .file = file, .saving = true, .offset = data_offset(&p)};
    TRY(pass_data(&data, e->storages, e->member_count, &p.data_checksum, err));
    p.checksum = XXH3_64bits(&p, offsetof(preamble, checksum));
    TRY(write_at(file, &p, sizeof p, 0, err));
    TRY(write_at(file, header, p.header_bytes, sizeof p, err));
    return fsync(file) == 0 ? AD_OK : fail_disk(err);
}

ad_status stored_file_write(tenant *t, int file, edition *e, ad_error *err) {
    arena memory;
    arena_init(&memory, MAX_HEADER_BYTES);
    const ad_status status = write_with(t, file, e, &memory, err);
    arena_free(&memory);
    return status;
}

static ad_status read_preamble(int file, preamble *p, ad_error *err) {
    TRY(read_at(file, p, sizeof *p, 0, err));
    if (memcmp(p->magic, MAGIC, sizeof p->magic) != 0)
        return damaged("it does not start as arrayd's files do", err);
    if (p->checksum != XXH3_64bits(p, offsetof(preamble, checksum)))
        return damaged("its preamble fails its checksum", err);
    if (p->format != FORMAT)
        return fail_hint(err, AD_STORAGE_ERROR, "Upgrade arrayd.",
                         "its file has format %u, and this daemon reads format %d.", p->format,
                         FORMAT);
    return p->header_bytes <= MAX_HEADER_BYTES ? AD_OK : damaged("its header is too long", err);
}

/* Checked before any memory is set aside for the data. */
static ad_status check_length(int file, const preamble *p, const edition *e, ad_error *err) {
    struct stat about;
    if (fstat(file, &about) != 0) return fail_disk(err);
    const uint64_t length = (uint64_t)about.st_size,
                   expected = data_offset(p) + edition_data_bytes(e);
    return length == expected
               ? AD_OK
               : damaged(length < expected ? "it is cut short" : "it is too long", err);
}

static ad_status describe_with(int file, const preamble *p, account *owner, arena *memory,
                               edition **out, ad_error *err) {
    uint8_t *header = arena_alloc(memory, p->header_bytes);
    if (!header) return fail_memory(err);
    TRY(read_at(file, header, p->header_bytes, sizeof *p, err));
    if (p->header_checksum != XXH3_64bits(header, p->header_bytes))
        return damaged("its header fails its checksum", err);
    const Arrayd__Entry *entry = arrayd__entry__unpack(&memory->allocator, p->header_bytes, header);
    if (memory->out_of_memory) return fail_memory(err);
    const ad_status status = entry && entry->version == p->version
                                 ? edition_decode(entry, owner, out, err)
                                 : AD_STORAGE_ERROR;
    return status == AD_OK || status == AD_OUT_OF_MEMORY ? status
                                                         : damaged("its header is malformed", err);
}

ad_status stored_file_describe(int file, account *owner, edition **out, ad_error *err) {
    preamble p;
    TRY(read_preamble(file, &p, err));
    arena memory;
    arena_init(&memory, p.header_bytes);
    const ad_status status = describe_with(file, &p, owner, &memory, out, err);
    arena_free(&memory);
    return status;
}

static ad_status load_into(tenant *t, int file, const edition *e, storage **storages,
                           ad_error *err) {
    preamble p;
    TRY(read_preamble(file, &p, err));
    if (p.version != e->version) return damaged("it was replaced while the daemon ran", err);
    TRY(check_length(file, &p, e, err));
    for (int i = 0; i < e->member_count; i++) {
        const array_desc *desc = &e->members[i].desc;
        TRY(storage_create(t, e->owner, desc->placement, desc_bytes(desc), &storages[i], err));
    }
    uint64_t checksum;
    data_stream data = {.tenant = t, .file = file, .offset = data_offset(&p)};
    TRY(pass_data(&data, storages, e->member_count, &checksum, err));
    if (checksum != p.data_checksum) return damaged("its data fails its checksum", err);
    TRY(lane_wait(&t->device, err));
    for (int i = 0; i < e->member_count; i++)
        storage_freeze(t, storages[i]);
    return AD_OK;
}

ad_status stored_file_load(tenant *t, int file, const edition *e, storage ***out, ad_error *err) {
    storage **storages = calloc((size_t)e->member_count, sizeof(storage *));
    if (!storages) return fail_memory(err);
    const ad_status status = load_into(t, file, e, storages, err);
    if (status == AD_OK)
        *out = storages;
    else
        storages_free(t, storages, e->member_count);
    return status;
}
