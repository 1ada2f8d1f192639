// Helpers for rows of pixels, and for regions stored as runs.
#include "common.cuh"

// A warp walks over a stretch of consecutive items, in steps. To number some of them takes a count
// for each stretch, a prefix sum, and a second walk.
constexpr int STEPS = 8, STRETCH = STEPS * WARP;

__device__ inline int stretch_number() { return thread_number() / WARP; }

__device__ inline int item_at(int step) {
    return stretch_number() * STRETCH + step * WARP + lane_index();
}

// An integer of 1, 2, 4 or 8 bytes, so that one kernel serves every type.
__device__ inline u64 load_bits(const u8* __restrict__ values, int bytes, i64 at) {
    if (bytes == 4) return ((const u32*)values)[at];
    if (bytes == 8) return ((const u64*)values)[at];
    return bytes == 2 ? ((const u16*)values)[at] : values[at];
}

// For the first of some neighbouring lanes with equal keys, the mask of them all; else 0. This lets
// one atomic stand for them. Every lane calls it.
template <typename T>
__device__ inline u32 lanes_led(T key) {
    bool leads = __shfl_up_sync(ALL_LANES, key, 1) != key || lane_index() == 0;
    u32 later_leaders = __ballot_sync(ALL_LANES, leads) & ~lanes_before() << 1;
    return leads ? ((later_leaders & -later_leaders) - 1) & ~lanes_before() : 0;
}

// A thread's count for one key, held back until another key comes, so that the atomics for a large
// region do not queue at one address. `flush(key, count)` gets it then, or at the end.
template <typename Key, typename Flush>
struct HeldCount {
    Flush flush;
    Key key;
    int count;

    __device__ void add(Key next, int amount) {
        if (!amount) return;
        if (count && next != key) flush(key, count), count = 0;
        key = next, count += amount;
    }
    __device__ ~HeldCount() {
        if (count) flush(key, count);
    }
};

template <typename Key, typename Flush>
__device__ inline HeldCount<Key, Flush> held_count(Flush flush) { return {flush, 0, 0}; }

__device__ inline auto held_count_in(i32* counts) {
    return held_count<int>([=](int key, int count) { atomicAdd(counts + key, count); });
}

// The first index in [low, high) that passes a test which, once passed, stays passed; else `high`.
template <typename Test>
__device__ inline int first_passing(int low, int high, Test test) {
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (test(middle)) high = middle;
        else low = middle + 1;
    }
    return low;
}

// Which of `count` spans, bounded by `offsets`, holds the item.
template <typename T>
__device__ inline int owner_of(int item, const T* __restrict__ offsets, int count) {
    return first_passing(0, count - 1, [&](int span) { return offsets[span + 1] > item; });
}

struct Run { i32 row, start, stop; };

// The first of a region's runs in [low, high) that reaches past the given pixel's left edge.
__device__ inline int first_run_past(const Run* __restrict__ runs, int low, int high, int row,
                                     int column) {
    return first_passing(low, high, [&](int at) {
        return runs[at].row != row ? runs[at].row > row : runs[at].stop > column;
    });
}

// How many pixels a run shares with a region's runs in [low, high).
__device__ inline int shared_pixels(Run run, const Run* __restrict__ runs, int low, int high) {
    int shared = 0;
    for (int at = first_run_past(runs, low, high, run.row, run.start);
         at < high && runs[at].row == run.row && runs[at].start < run.stop; ++at)
        shared += min(run.stop, runs[at].stop) - max(run.start, runs[at].start);
    return shared;
}
