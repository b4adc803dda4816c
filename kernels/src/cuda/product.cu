// A matrix product in f32, of factors that need not lie in memory as matrices.
//
// A `Product` says what they are: `left(row, k)`, `right(k, column)`, and `store(row, column, sum)` for the result.
// `LEFT_ALONG_K` and `RIGHT_ALONG_K` say whether the next value in memory is that of the next `k`.
//
// Constants: THREADS, TILE_ROWS, TILE_COLUMNS, TILE_DEPTH.

// One launch. A small result would leave most of the GPU idle, so its sums are cut into `parts` of `span` terms, which
// a second launch adds up in order. There are no atomics, so the same factors always give the same bits.
struct Work {
    int rows, columns, depth;
    int span, parts, is_adding_parts;
    // A byte becomes (byte − offset) · scale.
    float offset, scale;
};

// A block's threads form a square of this side over its tile of the result.
constexpr int SIDE = 16;
static_assert(SIDE * SIDE == THREADS, "the threads of a block form a square");

// A thread's share of `LEN` × TILE_DEPTH values of one factor, on their way to shared memory.
template <int LEN, bool ALONG_K>
struct Slab {
    static constexpr int SHARE = LEN * TILE_DEPTH / THREADS;
    // The padding spreads a column over the banks of shared memory.
    using Shared = float[TILE_DEPTH][LEN + 4];
    float values[SHARE];

    __device__ static int element(int index) { return threadIdx.x + index * THREADS; }
    __device__ static int across(int index) { return ALONG_K ? element(index) / TILE_DEPTH : element(index) % LEN; }
    __device__ static int down(int index) { return ALONG_K ? element(index) % TILE_DEPTH : element(index) / LEN; }

    template <class Read>
    __device__ void fetch(int start, int end, int k_start, int k_end, Read read) {
#pragma unroll
        for (int index = 0; index < SHARE; index++) {
            int place = start + across(index), k = k_start + down(index);
            values[index] = place < end && k < k_end ? read(place, k) : 0.0f;
        }
    }

    __device__ void share(Shared& shared) const {
#pragma unroll
        for (int index = 0; index < SHARE; index++) shared[down(index)][across(index)] = values[index];
    }
};

template <class Product>
__device__ void add_parts(const Product& product, const Work& work, const float* parts) {
    int index = blockIdx.x * THREADS + threadIdx.x, len = work.rows * work.columns;
    if (index >= len) return;
    float sum = 0.0f;
#pragma unroll 8
    for (int part = 0; part < work.parts; part++) sum += parts[part * len + index];
    product.store(index / work.columns, index % work.columns, sum);
}

// The grid has a block for each tile along x, and for each part along y.
template <class Product>
__device__ void multiply(const Product& product, const Work& work, float* parts) {
    if (work.is_adding_parts) return add_parts(product, work, parts);

    using Left = Slab<TILE_ROWS, Product::LEFT_ALONG_K>;
    using Right = Slab<TILE_COLUMNS, Product::RIGHT_ALONG_K>;
    __shared__ __align__(16) typename Left::Shared lefts;
    __shared__ __align__(16) typename Right::Shared rights;
    constexpr int ROWS = TILE_ROWS / SIDE, COLUMNS = TILE_COLUMNS / SIDE;

    int tiles_across = (work.columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
    int top = blockIdx.x / tiles_across * TILE_ROWS, edge = blockIdx.x % tiles_across * TILE_COLUMNS;
    int own_top = threadIdx.x / SIDE * ROWS, own_edge = threadIdx.x % SIDE * COLUMNS;
    int k_start = blockIdx.y * work.span, k_end = min(k_start + work.span, work.depth);

    Left left;
    Right right;
    auto fetch = [&](int start) {
        left.fetch(top, work.rows, start, k_end, [&](int row, int k) { return product.left(row, k); });
        right.fetch(edge, work.columns, start, k_end, [&](int column, int k) { return product.right(k, column); });
    };
    float sums[ROWS][COLUMNS] = {};
    fetch(k_start);
    for (int start = k_start; start < k_end; start += TILE_DEPTH) {
        left.share(lefts);
        right.share(rights);
        __syncthreads();
        // The next slabs are on their way while these are multiplied.
        fetch(start + TILE_DEPTH);
#pragma unroll
        for (int k = 0; k < TILE_DEPTH; k++)
#pragma unroll
            for (int i = 0; i < ROWS; i++)
#pragma unroll
                for (int j = 0; j < COLUMNS; j++) sums[i][j] += lefts[k][own_top + i] * rights[k][own_edge + j];
        __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < ROWS; i++)
#pragma unroll
        for (int j = 0; j < COLUMNS; j++) {
            int row = top + own_top + i, column = edge + own_edge + j;
            if (row >= work.rows || column >= work.columns) continue;
            if (work.parts == 1) product.store(row, column, sums[i][j]);
            else parts[(blockIdx.y * work.rows + row) * work.columns + column] = sums[i][j];
        }
}
