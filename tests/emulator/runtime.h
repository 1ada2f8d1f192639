// What a compiled kernel file and the emulator's runtime know of each other.
struct dim3 { unsigned x, y, z; };

namespace emulator {
enum Collective { SYNC, SHUFFLE, BALLOT, MATCH };
struct Votes { int yes, all; };
struct Module { char *start, *shared, *end; };  // __shared__ variables are its zeroed statics

// Constant for a fiber, which is all that a kernel can see.
__attribute__((const)) dim3 thread_index();
__attribute__((const)) dim3 block_index();
__attribute__((const)) dim3 block_size();
__attribute__((const)) dim3 grid_size();
__attribute__((const)) int lane();
__attribute__((const)) void* dynamic_shared();

Votes barrier(bool vote, int line);
unsigned long long collective(Collective kind, unsigned mask, unsigned long long value, int source);
void before_atomic(void* address, int size);
}
