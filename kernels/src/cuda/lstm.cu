// An LSTM of SIZE units. Each step is one product, whose sums go straight into the cell.
//
//     i, f, g, o = σ, σ, tanh, σ of (input + h · weight + bias)     c′ = f c + i g     h′ = o tanh(c′)
//
// A row is one step of one sequence, with time first. A state is h, then c. A row of gates is all i, then f, g and o.
//
// Constants: SIZE, TILE_ROWS, TILE_COLUMNS.

struct Work {
    Cut cut;
    int sequences;
    // The row that is the product's first.
    int first_row;
};

struct States {
    // The states before the first step, and after each step.
    const float *initial, *later;
    int sequences;

    __device__ const float* before(size_t row) const {
        return row < sequences ? initial + row * 2 * SIZE : later + (row - sequences) * 2 * SIZE;
    }
};

struct Gates {
    float input, forget, candidate, output;
};

__device__ inline float sigmoid(float sum) { return 1.0f / (1.0f + expf(-sum)); }

// h · weight. Its columns are ordered by unit and then by gate, so that one thread has all four of a unit's sums.
struct GateSums {
    static constexpr bool LEFT_ALONG_K = true, RIGHT_ALONG_K = false;
    static constexpr int STORED_TOGETHER = 4;
    States states;
    const float *input, *weight, *bias;
    int first_row;

    __device__ float left(int row, int k) const { return states.before(first_row + row)[k]; }
    __device__ float right(int k, int column) const { return weight[(k * 4 + column % 4) * SIZE + column / 4]; }
    __device__ Gates gates(size_t row, int unit, const float* sums) const {
        auto total = [&](int gate) {
            return sums[gate] + bias[gate * SIZE + unit] + input[(row * 4 + gate) * SIZE + unit];
        };
        return {sigmoid(total(0)), sigmoid(total(1)), tanhf(total(2)), sigmoid(total(3))};
    }
};

// One unit's four numbers in a row of `[rows, 4 × SIZE]`.
__device__ inline Gates read_gates(const float* all, size_t row, int unit) {
    const float* own = all + row * 4 * SIZE + unit;
    return {own[0], own[SIZE], own[2 * SIZE], own[3 * SIZE]};
}

__device__ inline void write_gates(float* all, size_t row, int unit, const Gates& gates) {
    float* own = all + row * 4 * SIZE + unit;
    own[0] = gates.input;
    own[SIZE] = gates.forget;
    own[2 * SIZE] = gates.candidate;
    own[3 * SIZE] = gates.output;
}

#ifdef ENTRY_lstm_step
struct Step : GateSums {
    float* after;

    __device__ void store(int sequence, int column, const float* sums) const {
        size_t row = first_row + sequence;
        int unit = column / 4;
        Gates own = gates(row, unit, sums);
        float cell = own.forget * states.before(row)[SIZE + unit] + own.input * own.candidate;
        after[row * 2 * SIZE + unit] = own.output * tanhf(cell);
        after[row * 2 * SIZE + SIZE + unit] = cell;
    }
};

KERNEL lstm_step(const float* input, const float* weight, const float* bias, const float* initial, float* output,
                 Scratch* scratch, Work work) {
    Step product{{{initial, output, work.sequences}, input, weight, bias, work.first_row}, output};
    multiply<TILE_ROWS, TILE_COLUMNS>(product, work.cut, blockIdx.x, scratch);
}
#endif

#ifdef ENTRY_lstm_gates
// The gates of all steps, worked out again for the backward pass.
struct AllGates : GateSums {
    float* all;

    __device__ void store(int row, int column, const float* sums) const {
        write_gates(all, row, column / 4, gates(row, column / 4, sums));
    }
};

KERNEL lstm_gates(const float* input, const float* weight, const float* bias, const float* initial, const float* output,
                  float* gates, Scratch* scratch, Work work) {
    AllGates product{{{initial, output, work.sequences}, input, weight, bias, 0}, gates};
    multiply<TILE_ROWS, TILE_COLUMNS>(product, work.cut, blockIdx.x, scratch);
}
#endif

#ifdef ENTRY_lstm_step_back
// (The gradients of the next step's sums) · weightᵀ, which is what the next step adds to the gradient of h. With that,
// this step's gates are replaced by the gradients of their sums.
struct StepBack {
    static constexpr bool LEFT_ALONG_K = true, RIGHT_ALONG_K = true;
    static constexpr int STORED_TOGETHER = 1;
    States states;
    const float *weight, *output_gradient;
    float* gates;
    // `[sequences, SIZE]`: what the next step adds to the gradient of c.
    float* carried;
    int first_row;
    bool is_last_step;

    __device__ float left(int sequence, int k) const {
        return gates[size_t(first_row + states.sequences + sequence) * 4 * SIZE + k];
    }
    __device__ float right(int k, int unit) const { return weight[unit * 4 * SIZE + k]; }
    __device__ void store(int sequence, int unit, const float* sums) const {
        size_t row = first_row + sequence, h = row * 2 * SIZE + unit, c = h + SIZE;
        Gates own = read_gates(gates, row, unit);
        float squashed = tanhf(states.later[c]);
        float of_h = output_gradient[h] + *sums;
        float of_c = output_gradient[c] + (is_last_step ? 0.0f : carried[sequence * SIZE + unit]);
        of_c += of_h * own.output * (1.0f - squashed * squashed);
        Gates of_sums = {
            of_c * own.candidate * own.input * (1.0f - own.input),
            of_c * states.before(row)[SIZE + unit] * own.forget * (1.0f - own.forget),
            of_c * own.input * (1.0f - own.candidate * own.candidate),
            of_h * squashed * own.output * (1.0f - own.output),
        };
        write_gates(gates, row, unit, of_sums);
        carried[sequence * SIZE + unit] = of_c * own.forget;
    }
};

// The last step has no next one, and so no terms in its sums.
KERNEL lstm_step_back(const float* weight, const float* initial, const float* output, const float* output_gradient,
                      float* gates, float* carried, Scratch* scratch, Work work) {
    States states{initial, output, work.sequences};
    StepBack product{states, weight, output_gradient, gates, carried, work.first_row, work.cut.depth == 0};
    multiply<TILE_ROWS, TILE_COLUMNS>(product, work.cut, blockIdx.x, scratch);
}
#endif

#ifdef ENTRY_lstm_weight_gradient
// hᵀ · (the gradients of the sums), over all steps. One more row, of ones, gives the bias's gradient.
struct WeightGradient {
    static constexpr bool LEFT_ALONG_K = false, RIGHT_ALONG_K = false;
    static constexpr int STORED_TOGETHER = 1;
    States states;
    const float* of_sums;
    float *weight, *bias;

    __device__ float left(int unit, int k) const { return unit < SIZE ? states.before(k)[unit] : 1.0f; }
    __device__ float right(int k, int column) const { return of_sums[size_t(k) * 4 * SIZE + column]; }
    __device__ void store(int unit, int column, const float* sums) const {
        (unit < SIZE ? weight + unit * 4 * SIZE : bias)[column] = *sums;
    }
};

KERNEL lstm_weight_gradient(const float* initial, const float* output, const float* of_sums, float* weight, float* bias,
                            Scratch* scratch, Work work) {
    WeightGradient product{{initial, output, work.sequences}, of_sums, weight, bias};
    multiply<TILE_ROWS, TILE_COLUMNS>(product, work.cut, blockIdx.x, scratch);
}
#endif
