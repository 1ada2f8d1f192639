// Trace and simplify regions' boundaries, and tally the directions of the polygons' edges.
//
// No thread walks a boundary. Each end of each run finds its successor by bisection, pointer
// jumping ranks the ends, and warps then search stretches of the boundary side by side.
#include "rows.cuh"

constexpr double FAR = 1e300;
constexpr int LAST = -1;

// Words of scratch for each run, which has at most four corners: 8 for those, 4 for their flags,
// and 24 that each phase uses in its own way.
constexpr int FLAGS_AT = 8, WORK_AT = 12, WORDS = 36;

// 2r is run r's left end and 2r + 1 its right. The boundary goes up left ends and down right ones.
__device__ inline int next_end(const Run* __restrict__ runs, int count, int end) {
    int at = end / 2;
    Run run = runs[at];
    if (end % 2) {
        int below = first_passing(at + 1, count, [&](int k) {
            return runs[k].row != run.row + 1 ? runs[k].row > run.row : runs[k].start >= run.stop;
        }) - 1;
        if (runs[below].row != run.row + 1 || runs[below].stop <= run.start) return end - 1;
        bool bridged = runs[at + 1].row == run.row && runs[at + 1].start < runs[below].stop;
        return bridged ? end + 1 : 2 * below + 1;
    }
    int above = first_run_past(runs, 0, at, run.row - 1, run.start);
    if (runs[above].row != run.row - 1 || runs[above].start >= run.stop) return end + 1;
    bool bridged = runs[at - 1].row == run.row && runs[at - 1].stop > runs[above].start;
    return bridged ? end - 1 : 2 * above;
}

struct Segment { double y, x, dy, dx, length; };  // the length is squared

// The corners as (row, column). An index may run on into a second lap.
struct Boundary {
    int2* corners;
    int count;

    __device__ int2 at(int index) const { return corners[index < count ? index : index - count]; }

    __device__ Segment segment(int first, int last) const {
        int2 from = at(first), to = at(last);
        double dy = to.x - from.x, dx = to.y - from.y;
        return {(double)from.x, (double)from.y, dy, dx, dy * dy + dx * dx};
    }

    // The squared distance from a segment, times the segment's squared length if that is not 0.
    __device__ double deviation(int index, const Segment& segment) const {
        int2 corner = at(index);
        double py = corner.x - segment.y, px = corner.y - segment.x;
        if (segment.length == 0) return py * py + px * px;
        double across = px * segment.dy - py * segment.dx;
        double along = px * segment.dx + py * segment.dy;
        double beyond = fmax(fmax(-along, along - segment.length), 0.0);
        return across * across + beyond * beyond;
    }
};

// The block lists the corners of the boundary through the first end; holes never lead to it.
__device__ inline Boundary list_corners(const Run* __restrict__ runs, int count, i32* scratch) {
    int ends = 2 * count;
    auto column = [&](int end) { return end % 2 ? runs[end / 2].stop : runs[end / 2].start; };
    i32* turns_to = scratch + FLAGS_AT * (i64)count;
    int2 *jumps = (int2*)(scratch + WORK_AT * (i64)count), *spare = jumps + ends;  // end, corners
    for (int end = threadIdx.x; end < ends; end += blockDim.x) {
        int next = next_end(runs, count, end);
        turns_to[end] = column(next);
        jumps[end] = make_int2(next ? next : LAST, 2 * (column(next) != column(end)));
    }
    __syncthreads();
    for (int reach = 1; reach < ends; reach *= 2) {
        for (int end = threadIdx.x; end < ends; end += blockDim.x) {
            int2 jump = jumps[end];
            if (jump.x != LAST) jump = make_int2(jumps[jump.x].x, jump.y + jumps[jump.x].y);
            spare[end] = jump;
        }
        int2* written = spare;
        spare = jumps, jumps = written;
        __syncthreads();
    }
    Boundary boundary = {(int2*)scratch, jumps[0].y};
    for (int end = threadIdx.x; end < ends; end += blockDim.x) {
        if (jumps[end].x != LAST || turns_to[end] == column(end)) continue;
        int place = boundary.count - jumps[end].y, row = runs[end / 2].row + end % 2;
        boundary.corners[place] = make_int2(row, column(end));
        boundary.corners[place + 1] = make_int2(row, turns_to[end]);
    }
    __syncthreads();
    return boundary;
}

// The least cost wins, then the least index.
struct Choice {
    double cost;
    int index;

    __device__ bool beats(const Choice& other) const {
        return cost < other.cost || (cost == other.cost && index < other.index);
    }
};

__device__ inline Choice warp_best(Choice best) {
    for (int step = WARP / 2; step; step /= 2) {
        Choice other = {__shfl_xor_sync(ALL_LANES, best.cost, step),
                        __shfl_xor_sync(ALL_LANES, best.index, step)};
        if (other.beats(best)) best = other;
    }
    return best;
}

// Flag the corners that Douglas-Peucker keeps, a level at a time, with a warp for each stretch.
__device__ inline void douglas_peucker(Boundary boundary, double limit, i32* kept, i32* work) {
    __shared__ int queued;
    int2 *stretches = (int2*)work, *next = stretches + boundary.count / 2;
    for (int at = threadIdx.x; at < boundary.count; at += blockDim.x) kept[at] = at == 0;
    if (threadIdx.x == 0) stretches[0] = make_int2(0, boundary.count), queued = 0;
    __syncthreads();
    for (int count = 1, before = 0; count;) {
        for (int k = warp_index(); k < count; k += blockDim.x / WARP) {
            int first = stretches[k].x, last = stretches[k].y;
            Segment segment = boundary.segment(first, last);
            Choice farthest = {0, first};
            for (int at = first + 1 + lane_index(); at < last; at += WARP) {
                double cost = -boundary.deviation(at, segment);
                if (cost < farthest.cost) farthest = {cost, at};
            }
            farthest = warp_best(farthest);
            bool whole = last - first == boundary.count;
            if (lane_index() || !(whole || -farthest.cost / fmax(segment.length, 1.0) > limit))
                continue;
            int split = farthest.index;
            kept[split] = true;
            if (split - first > 1) next[atomicAdd(&queued, 1) - before] = make_int2(first, split);
            if (last - split > 1) next[atomicAdd(&queued, 1) - before] = make_int2(split, last);
        }
        __syncthreads();
        count = queued - before, before = queued;
        int2* done = stretches;
        stretches = next, next = done;
        __syncthreads();
    }
}

// The block calls `visit(place among the kept, corner)` for each flagged corner, and counts them.
template <typename Visit>
__device__ inline int list_kept(const i32* kept, int corners, Visit visit) {
    int count = 0;
    for (int first = 0; first < corners; first += blockDim.x) {
        int at = first + threadIdx.x, flag = at < corners && kept[at], found;
        int place = count + block_sum_before(flag, found);
        if (flag) visit(place, at);
        count += found;
    }
    return count;
}

// The warp finds the point between `first` and `last` that best replaces the vertices between them.
__device__ inline Choice best_replacement(Boundary boundary, int first, int one, int other,
                                          int last, double limit) {
    Choice best = {FAR, first};
    for (int point = first + 1 + lane_index(); point < last; point += WARP) {
        Segment left = boundary.segment(first, point), right = boundary.segment(point, last);
        double left_scale = fmax(left.length, 1.0), right_scale = fmax(right.length, 1.0);
        double bound = fmin(best.cost, limit) * 1.000001, left_most = 0, right_most = 0;
        auto fits = [&](int at) {  // the margin in `bound` covers rounding
            if (at < point) left_most = fmax(left_most, boundary.deviation(at, left));
            if (at > point) right_most = fmax(right_most, boundary.deviation(at, right));
            return left_most <= bound * left_scale && right_most <= bound * right_scale;
        };
        bool possible = fits(one) && fits(other);  // these rule out most points at once
        for (int at = first + 1; possible && at < last; ++at) possible = fits(at);
        if (!possible) continue;
        double cost = fmax(left_most / left_scale, right_most / right_scale);
        if (cost < best.cost && cost <= limit) best = {cost, point};
    }
    return warp_best(best);
}

// Replace pairs of vertices, the cheapest first. Each vertex has a slot in a ring, with the cost of
// replacing it and its successor; warps work out the costs that have changed.
__device__ inline void merge_vertices(Boundary boundary, double limit, i32* kept, i32* work) {
    __shared__ Choice warp_choices[WARP];
    int corners = boundary.count, warps = blockDim.x / WARP;
    double* costs = (double*)work;
    i32 *points = work + 2 * (i64)corners, *nexts = points + corners, *befores = nexts + corners;
    i32* replacements = befores + corners;
    int slots = list_kept(kept, corners, [&](int slot, int at) { points[slot] = at; });
    if (slots <= 4) return;
    for (int slot = threadIdx.x; slot < slots; slot += blockDim.x)
        nexts[slot] = (slot + 1) % slots, befores[slot] = (slot + slots - 1) % slots;
    __syncthreads();

    auto price = [&](int slot) {
        int first = points[befores[slot]], other = nexts[slot];
        auto onward = [&](int at) { return points[at] + (points[at] < first) * corners; };
        Choice best = best_replacement(boundary, first, onward(slot), onward(other),
                                       onward(nexts[other]), limit);
        if (lane_index() == 0) costs[slot] = best.cost, replacements[slot] = best.index % corners;
    };
    for (int remaining = slots, changed = -1; remaining > 4; --remaining) {
        for (int k = warp_index(); k < (changed < 0 ? slots : 4); k += warps)
            price(changed < 0 ? k
                  : k == 0    ? befores[befores[changed]]
                  : k == 1    ? befores[changed]
                  : k == 2    ? changed
                              : nexts[changed]);
        __syncthreads();
        // A tie goes to the first point, which need not lie in the first slot.
        Choice own = {FAR, 0};
        int own_slot = -1;
        for (int slot = threadIdx.x; slot < slots; slot += blockDim.x) {
            Choice choice = {costs[slot], points[slot]};
            if (choice.cost < FAR && choice.beats(own)) own = choice, own_slot = slot;
        }
        Choice best = warp_best(own);
        if (lane_index() == 0) warp_choices[warp_index()] = best;
        __syncthreads();
        for (int warp = 0; warp < warps; ++warp)
            if (warp_choices[warp].beats(best)) best = warp_choices[warp];
        if (best.cost == FAR) break;
        __shared__ int merged;
        if (own_slot >= 0 && own.index == best.index) {
            int other = nexts[own_slot], after = nexts[other];
            kept[points[own_slot]] = kept[points[other]] = false;
            kept[points[own_slot] = replacements[own_slot]] = true;
            nexts[own_slot] = after, befores[after] = own_slot, costs[other] = FAR;
            merged = own_slot;
        }
        __syncthreads();
        changed = merged;
    }
}

// A block does a region of `fewest` to `most` runs, in shared memory if there are at most
// `shared_runs`. The vertices are left at WORK_AT in the region's part of `scratch`.
extern "C" __global__ void __launch_bounds__(128) trace(
    const i32* __restrict__ offsets, const i32* __restrict__ runs, int fewest, int most,
    int shared_runs, double limit, double merge_limit, i32* scratch, i32* __restrict__ sizes) {
    extern __shared__ double shared_scratch[];
    i64 first = offsets[blockIdx.x], count = offsets[blockIdx.x + 1] - first;
    if (count < fewest || count > most) return;
    i32* own = count <= shared_runs ? (i32*)shared_scratch : scratch + WORDS * first;
    i32 *kept = own + FLAGS_AT * count, *work = own + WORK_AT * count;

    Boundary boundary = list_corners((const Run*)runs + first, count, own);
    douglas_peucker(boundary, limit, kept, work);
    merge_vertices(boundary, merge_limit, kept, work);
    int2* out = (int2*)(scratch + WORDS * first + WORK_AT * count);
    int size = list_kept(kept, boundary.count,
                         [&](int place, int at) { out[place] = boundary.at(at); });
    if (threadIdx.x == 0) sizes[blockIdx.x + 1] = size;
}

// A thread moves a vertex.
extern "C" __global__ void gather_vertices(const i32* __restrict__ run_offsets,
                                           const i32* __restrict__ scratch,
                                           const i32* __restrict__ offsets, int regions,
                                           i32* __restrict__ vertices) {
    i64 vertex = thread_number();
    if (vertex >= offsets[regions]) return;
    int region = owner_of(vertex, offsets, regions);
    i64 first = run_offsets[region], count = run_offsets[region + 1] - first;
    const int2* own = (const int2*)(scratch + WORDS * first + WORK_AT * count);
    ((int2*)vertices)[vertex] = own[vertex - offsets[region]];
}

struct Edge { double dy, dx, squared; };

// A thread does an edge.
extern "C" __global__ void tally_edges(const i32* __restrict__ offsets,
                                       const i32* __restrict__ vertices, int regions,
                                       const double* __restrict__ axes, double sine_squared,
                                       i64* tallies) {
    i64 index = thread_number();
    if (index >= offsets[regions]) return;
    i64 region = owner_of(index, offsets, regions);
    i64 first = offsets[region], stop = offsets[region + 1];
    auto edge_at = [&](i64 from) {
        i64 to = from + 1 < stop ? from + 1 : first;
        double dy = vertices[2 * to] - vertices[2 * from];
        double dx = vertices[2 * to + 1] - vertices[2 * from + 1];
        return Edge{dy, dx, dy * dy + dx * dx};
    };
    Edge edge = edge_at(index);
    auto is_small = [&](double product, Edge other) {
        double lengths = edge.squared * other.squared;
        return lengths > 0 && product * product <= sine_squared * lengths;
    };
    auto is_square_to = [&](Edge other) {
        return is_small(edge.dy * other.dy + edge.dx * other.dx, other);
    };
    bool parallel = false;
    for (i64 k = first; k < stop && !parallel; ++k) {
        Edge other = edge_at(k);
        parallel = k != index && is_small(edge.dx * other.dy - edge.dy * other.dx, other);
    }
    double along = (edge.dx * edge.dx - edge.dy * edge.dy) * axes[2 * region] +
                   2 * edge.dx * edge.dy * axes[2 * region + 1];
    double needed = (1 - 2 * sine_squared) * edge.squared;
    bool opens = is_square_to(edge_at(index > first ? index - 1 : stop - 1));
    bool closes = is_square_to(edge_at(index + 1 < stop ? index + 1 : first));
    i64 length = (i64)(sqrt(edge.squared) * 65536 + 0.5);
    auto tally = [&](int kind, bool measured, bool counted) {
        if (measured) atomic_add(tallies + (region * 5 + kind) * 2, length);
        if (counted) atomic_add(tallies + (region * 5 + kind) * 2 + 1, 1);
    };
    bool major = edge.squared > 0 && along >= needed, minor = edge.squared > 0 && -along >= needed;
    tally(0, true, true), tally(1, parallel, parallel), tally(2, major, major);
    tally(3, minor, minor), tally(4, opens || closes, opens);
}
