#include <sys/mman.h>

#include "cpu/heap.h"
#include "test.h"

#define MIB ((size_t)1 << 20)

static bool is_mapped(void *memory) {
    unsigned char resident;
    return mincore(memory, 1, &resident) == 0;
}

TEST(blocks_of_every_size_are_aligned_and_writable_to_their_ends) {
    heap *h = heap_create(64 * MIB);
    for (size_t power = 2; power <= 16 * MIB; power *= 2) {
        for (size_t bytes = power - 1; bytes <= power + 1; bytes++) {
            volatile char *memory = heap_alloc(h, bytes);
            ck_assert(memory && (uintptr_t)memory % 256 == 0);
            memory[0] = memory[bytes - 1] = 1;
            heap_release(h, (void *)memory, bytes);
        }
    }
    heap_destroy(h);
}

TEST(a_freed_block_is_reused_until_it_has_been_idle_between_two_trims) {
    heap *h = heap_create(64 * MIB);
    void *memory = heap_alloc(h, 5 * MIB + 1);
    heap_release(h, memory, 5 * MIB + 1);
    ck_assert(heap_trim(h));
    ck_assert_ptr_eq(heap_alloc(h, 5 * MIB + 999), memory);
    heap_release(h, memory, 5 * MIB + 999);
    ck_assert(heap_trim(h) && is_mapped(memory));
    ck_assert(!heap_trim(h) && !is_mapped(memory));
    heap_destroy(h);
}

TEST(the_cache_drops_its_oldest_blocks_to_stay_within_its_limit) {
    heap *h = heap_create(10 * MIB);
    const size_t sizes[] = {4 * MIB, 4 * MIB, 4 * MIB, 11 * MIB};
    void *blocks[4];
    for (int i = 0; i < 4; i++)
        blocks[i] = heap_alloc(h, sizes[i]);
    for (int i = 0; i < 4; i++)
        heap_release(h, blocks[i], sizes[i]);
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(is_mapped(blocks[i]), i == 1 || i == 2);
    heap_destroy(h);
}

TEST(an_impossible_size_is_refused) {
    heap *h = heap_create(MIB);
    ck_assert_ptr_null(heap_alloc(h, (size_t)1 << 60));
    ck_assert_ptr_null(heap_alloc(h, SIZE_MAX));
    heap_destroy(h);
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

TEST(the_sanitizer_sees_the_end_of_a_mapped_block_and_its_release) {
    heap *h = heap_create(64 * MIB);
    char *memory = heap_alloc(h, 4 * MIB);
    ck_assert_ptr_null(__asan_region_is_poisoned(memory, 4 * MIB));
    ck_assert(__asan_address_is_poisoned(memory + 4 * MIB));
    heap_release(h, memory, 4 * MIB);
    ck_assert(__asan_address_is_poisoned(memory));
    heap_destroy(h);
}
#endif
