// Runs a grid on one CPU thread: blocks in turn, a fiber for each thread, all in shuffled order.
//
// Kernels are compiled with g++'s thread and undefined-behaviour sanitizers, but linked against
// the hooks below instead of their libraries. So every load and store arrives here, where it is
// checked for bounds, for alignment, and for a race with any earlier access of the same launch.
#include "runtime.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <vector>

using namespace emulator;
using Bits = unsigned long long;

struct Buffer { char* start; Bits size, item, writable; };
struct Launch {
    void (*entry)(const Bits*);
    const Module* module;
    const Bits* arguments;
    const Buffer* buffers;
    Bits buffer_count, shared_bytes, seed;
    dim3 grid, block;
    Bits loaded, stored, atomics, fault_place;  // results, in global memory alone
    char fault[256];
};

namespace {
constexpr int MAX_THREADS = 1024, STACK_BYTES = 64 << 10, DYNAMIC_BYTES = 64 << 10;
constexpr Bits MAX_SWITCHES = 200'000'000;

struct Fiber {
    void* context[5];
    dim3 index;
    Collective kind;
    unsigned mask;
    int source;
    Bits value, result;
} fibers[MAX_THREADS];
struct Warp { unsigned waiting; uint32_t synced; } warps[MAX_THREADS / 32];

// An access, and what is remembered of each place: the last store and load, and one earlier of
// each that was not ordered before those. `marked` is atomic or volatile.
struct Access { uint32_t time; uint16_t thread, marked; };
struct History { Access stores[2], loads[2]; };
struct Region { char* start; Bits size; int shift; bool writable, global; History* history; };

Launch* launch;
void* scheduler[5];
char* stacks;
int prepared, current, alive, runnable[MAX_THREADS], runnable_count;
int at_barrier[MAX_THREADS], barrier_count, barrier_line, barrier_votes;
Votes last_votes;
dim3 block;
Bits random_state, switches;
uint32_t now, launch_start, block_start, last_barrier;
std::vector<Region> regions;
std::vector<History> histories;
alignas(16) char dynamic_memory[DYNAMIC_BYTES];

unsigned random_below(unsigned limit) {
    random_state = random_state * 6364136223846793005ull + 1442695040888963407ull;
    return (random_state >> 32) * limit >> 32;
}

__attribute__((noipa)) void jump(void** to) { __builtin_longjmp(to, 1); }
__attribute__((noipa)) void swap(void** from, void** to) {
    if (!__builtin_setjmp(from)) jump(to);
}

void record_fault(const char* what, void* place) {
    dim3 thread = fibers[current].index;
    snprintf(launch->fault, sizeof launch->fault, "%s, in block (%u, %u, %u), thread (%u, %u, %u)",
             what, block.x, block.y, block.z, thread.x, thread.y, thread.z);
    launch->fault_place = place ? (char*)place - launch->module->start - 1 : 0;
    prepared = 0;  // the fibers are stuck inside the kernel
}

void fail(const char* what, void* place) {
    record_fault(what, place);
    jump(scheduler);
}

// Leave the current fiber for a random runnable one, or for the scheduler if there is none.
void pause(void** from) {
    if (!runnable_count) return swap(from, scheduler);
    int pick = random_below(runnable_count);
    current = runnable[pick];
    runnable[pick] = runnable[--runnable_count];
    if (from != fibers[current].context) swap(from, fibers[current].context);
}
void pause() { pause(fibers[current].context); }

void open_barrier_if_full() {
    if (!barrier_count || barrier_count < alive) return;
    last_votes = {barrier_votes, barrier_count};
    while (barrier_count) runnable[runnable_count++] = at_barrier[--barrier_count];
    barrier_votes = 0;
    last_barrier = ++now;
}

void fiber_main() {
    swap(fibers[prepared].context, scheduler);
    for (;;) {
        launch->entry(launch->arguments);
        --alive;
        open_barrier_if_full();
        pause();
    }
}

__attribute__((noipa)) void prepare_fiber() {
    static ucontext_t context;
    if (!stacks)
        stacks = (char*)mmap(nullptr, MAX_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    getcontext(&context);
    // Staggered, so that the tops of the stacks do not all fall in one cache set.
    context.uc_stack = {stacks + prepared * STACK_BYTES, 0, STACK_BYTES - prepared % 61 * 192u};
    makecontext(&context, fiber_main, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

inline bool is_unordered(Access earlier, bool global) {
    if (earlier.time < block_start) return global && earlier.time >= launch_start;
    if (earlier.time < last_barrier || earlier.thread == current) return false;
    return earlier.thread / 32 != current / 32 || earlier.time >= warps[current / 32].synced;
}

inline void check_race(History& history, bool global, bool store, bool marked, void* place) {
    auto against = [&](const Access* earlier) {
        for (int i = 0; i < 2; ++i)
            if (!(marked && earlier[i].marked) && is_unordered(earlier[i], global))
                fail(earlier[i].time < block_start ? "race with another block"
                                                   : "race with another thread of the block",
                     place);
    };
    against(history.stores);
    if (store) against(history.loads);
    Access* kept = store ? history.stores : history.loads;
    if (is_unordered(kept[0], global) && (!kept[0].marked || !is_unordered(kept[1], global)))
        kept[1] = kept[0];
    kept[0] = {now, (uint16_t)current, marked};
}

inline const Region* access(void* pointer, Bits size, bool store, bool marked, void* place) {
    char* address = (char*)pointer;
    if (Bits(address - stacks) / STACK_BYTES == (Bits)current) return nullptr;
    if (marked) {  // others may get in between any two of these
        if (++switches > MAX_SWITCHES) fail("deadlock: a loop waits for memory to change", place);
        if (!random_below(2)) {
            runnable[runnable_count++] = current;
            pause();
        }
    }
    for (const Region& region : regions) {
        Bits offset = address - region.start;
        if (offset >= region.size || offset + size > region.size) continue;
        if (store && !region.writable) fail("store to constant memory", place);
        if (region.global) (store ? launch->stored : launch->loaded) += size;
        if (region.history)
            for (Bits at = offset; at < offset + size; at += region.global ? 1 << region.shift : 4)
                check_race(region.history[at >> region.shift], region.global, store, marked, place);
        return &region;
    }
    fail(store ? "store out of bounds" : "load out of bounds", place);
    return nullptr;
}

void list_regions() {
    const Module& module = *launch->module;
    regions = {{module.shared, Bits(module.end - module.shared), 0, true, false, nullptr},
               {dynamic_memory, launch->shared_bytes, 0, true, false, nullptr}};
    for (Bits writable : {1, 0})  // where arguments overlap, the writable one keeps the history
        for (const Buffer* at = launch->buffers; at < launch->buffers + launch->buffer_count; ++at)
            if (at->writable == writable)
                regions.push_back(
                    {at->start, at->size, __builtin_ctzll(at->item), !!writable, true, nullptr});
    regions.push_back({module.start, Bits(module.shared - module.start), 0, false, false, nullptr});
}

void attach_histories() {
    Bits total = 0;
    for (const Region& region : regions) total += region.writable * region.size >> region.shift;
    if (now > 1u << 31) histories.clear(), now = 0;
    if (histories.size() < total) histories.resize(total);
    History* next = histories.data();
    for (Region& region : regions)
        if (region.writable) region.history = next, next += region.size >> region.shift;
}

void run_block(int threads) {
    memset(regions[0].start, 0xA5, regions[0].size);
    memset(dynamic_memory, 0xA5, launch->shared_bytes);
    memset(warps, 0, sizeof warps);
    std::iota(runnable, runnable + threads, 0);
    alive = runnable_count = threads;
    barrier_count = barrier_votes = switches = 0;
    block_start = last_barrier = ++now;
    pause(scheduler);
    if (alive && !launch->fault[0])
        record_fault("deadlock: threads wait for others that never arrive", nullptr);
}

// CuPy compiles with -ftz=true. The CPU's switch flushes doubles too, which only makes it stricter.
struct FlushedDenormals {
#ifdef __x86_64__
    unsigned before = __builtin_ia32_stmxcsr();
    FlushedDenormals() { __builtin_ia32_ldmxcsr(before | 0x8040); }
    ~FlushedDenormals() { __builtin_ia32_ldmxcsr(before); }
#endif
};
}  // namespace

extern "C" void run(Launch* request, bool checked) {
    launch = request;
    random_state = launch->seed;
    dim3 size = launch->block, grid = launch->grid;
    int threads = size.x * size.y * size.z;
    for (; prepared < threads; ++prepared) prepare_fiber();
    for (unsigned i = 0; i < (unsigned)threads; ++i)
        fibers[i].index = {i % size.x, i / size.x % size.y, i / size.x / size.y};
    list_regions();
    if (checked) attach_histories();
    launch_start = ++now;
    FlushedDenormals flushed;
    std::vector<unsigned> order((size_t)grid.x * grid.y * grid.z);
    std::iota(order.begin(), order.end(), 0);
    for (size_t left = order.size(); left && !launch->fault[0]; --left) {
        std::swap(order[left - 1], order[random_below(left)]);
        unsigned i = order[left - 1];
        block = {i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y};
        run_block(threads);
    }
}

#define CALLER __builtin_return_address(0)

dim3 emulator::thread_index() { return fibers[current].index; }
dim3 emulator::block_index() { return block; }
dim3 emulator::block_size() { return launch->block; }
dim3 emulator::grid_size() { return launch->grid; }
int emulator::lane() { return current % 32; }
void* emulator::dynamic_shared() { return dynamic_memory; }

Votes emulator::barrier(bool vote, int line) {
    if (barrier_count && line != barrier_line) fail("deadlock: two different barriers", CALLER);
    barrier_line = line;
    barrier_votes += vote;
    at_barrier[barrier_count++] = current;
    open_barrier_if_full();
    pause();
    return last_votes;
}

Bits emulator::collective(Collective kind, unsigned mask, Bits value, int source) {
    Fiber &self = fibers[current], *lanes = &fibers[current & -32];
    Warp& warp = warps[current / 32];
    if (!(mask >> lane() & 1)) fail("a lane is not in its own mask", CALLER);
    self.kind = kind, self.mask = mask, self.value = value, self.source = source;
    warp.waiting |= 1u << lane();
    bool complete = (warp.waiting & mask) == mask;
    unsigned ballot = 0;
    for (int i = 0; complete && i < 32; ++i)
        if (mask >> i & 1) {
            complete = lanes[i].mask == mask && lanes[i].kind == kind;
            ballot |= unsigned(lanes[i].value != 0) << i;
        }
    for (int i = 0; complete && i < 32; ++i) {
        if (!(mask >> i & 1)) continue;
        Fiber& member = lanes[i];
        member.result = kind == BALLOT ? ballot : 0;
        if (kind == SHUFFLE)
            member.result = mask >> member.source & 1 ? lanes[member.source].value : ~0ull / 3;
        for (int j = 0; kind == MATCH && j < 32; ++j)
            member.result |= Bits(mask >> j & (lanes[j].value == member.value)) << j;
        runnable[runnable_count++] = &member - fibers;
    }
    if (complete) warp.waiting &= ~mask;
    if (complete && kind == SYNC) warp.synced = ++now;  // shuffles do not order memory
    pause();
    return self.result;
}

void emulator::before_atomic(void* address, int size) {
    if ((Bits)address % size) fail("misaligned atomic", CALLER);
    const Region* region = access(address, size, true, true, CALLER);
    if (!region) fail("atomic on a local variable", CALLER);
    launch->atomics += region->global;
}

#define HOOK(name, size, store, marked) \
    extern "C" void __tsan_##name##size(void* at) { access(at, size, store, marked, CALLER); }
#define HOOKS(size)                                                   \
    HOOK(read, size, false, false) HOOK(write, size, true, false)     \
    HOOK(volatile_read, size, false, true) HOOK(volatile_write, size, true, true)
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
extern "C" void __tsan_read_range(void* at, Bits size) { access(at, size, false, false, CALLER); }
extern "C" void __tsan_write_range(void* at, Bits size) { access(at, size, true, false, CALLER); }
extern "C" void __tsan_init() {}

#define UNDEFINED(name, what) extern "C" void __ubsan_handle_##name() { fail(what, CALLER); }
UNDEFINED(out_of_bounds, "index out of bounds")
UNDEFINED(type_mismatch_v1, "misaligned access")
UNDEFINED(add_overflow, "signed overflow")
UNDEFINED(sub_overflow, "signed overflow")
UNDEFINED(mul_overflow, "signed overflow")
UNDEFINED(negate_overflow, "signed overflow")
UNDEFINED(divrem_overflow, "division by zero, or signed overflow")
UNDEFINED(shift_out_of_bounds, "shift by a negative amount or by the whole width")
UNDEFINED(float_cast_overflow, "a float does not fit the integer that it is cast to")
