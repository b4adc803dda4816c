// Passes over all of a network's tensors in one launch: the norm of the gradients, and steps that are taken in place.
//
// Each of the TENSORS has as many operands of its length, such as its gradient and its weights. The POINTERS to them
// are ordered by operand, and then by tensor. Each block has BLOCK_LEN elements of one tensor.
//
// Constants: those three, and any that an entry names.

constexpr int OPERANDS = POINTERS / TENSORS;

struct Lengths {
    unsigned of[TENSORS];
};

// A block's share of the work.
struct Share {
    float* operands[OPERANDS];
    unsigned start, end;

    // Every index is known when this is compiled, so that the pointers need never be copied to memory.
    __device__ Share(float* const (&pointers)[POINTERS], const Lengths& lengths) {
        unsigned first_block = 0;
#pragma unroll
        for (int tensor = 0; tensor < TENSORS; tensor++) {
            if (tensor == 0 || blockIdx.x >= first_block) {
#pragma unroll
                for (int operand = 0; operand < OPERANDS; operand++)
                    operands[operand] = pointers[operand * TENSORS + tensor];
                start = (blockIdx.x - first_block) * BLOCK_LEN;
                end = lengths.of[tensor];
            }
            first_block += (lengths.of[tensor] + BLOCK_LEN - 1) / BLOCK_LEN;
        }
    }

    template <class Visit>
    __device__ void for_each(Visit visit) const {
#pragma unroll
        for (int offset = 0; offset < BLOCK_LEN; offset += THREADS) {
            unsigned index = start + offset + threadIdx.x;
            if (index < end) visit(index);
        }
    }
};

// The factor on every gradient.
__device__ inline float clipping(float norm, float limit) { return fminf(limit / (norm + 1e-6f), 1.0f); }

// Moves a running average this `fraction` of the way to `value`, and gives it.
__device__ inline float average(float& own, float value, float fraction) { return own += fraction * (value - own); }

#ifdef ENTRY_global_norm
// With more tensors than one launch takes, `norm` holds the sum of squares until the last launch.
struct Work {
    Lengths lengths;
    unsigned is_first_launch, is_last_launch;
};

KERNEL global_norm(POINTER_PARAMETERS float* norm, Scratch* scratch, Work work) {
    Share share({POINTER_LIST}, work.lengths);
    const float* values = share.operands[0];
    float sum = 0.0f;
    share.for_each([&](unsigned index) { sum += values[index] * values[index]; });
    sum = block_sum(sum);
    if (threadIdx.x == 0) scratch->sums[0][blockIdx.x] = sum;
    if (!is_last_block(scratch->counters[0], gridDim.x)) return;

    sum = 0.0f;
    for (unsigned block = threadIdx.x; block < gridDim.x; block += THREADS) sum += __ldcg(scratch->sums[0] + block);
    sum = block_sum(sum);
    if (threadIdx.x != 0) return;
    if (!work.is_first_launch) sum += *norm;
    *norm = work.is_last_launch ? sqrtf(sum) : sum;
}
#endif

#ifdef ENTRY_adam
struct Factors {
    float first_fraction, second_fraction, step, epsilon, weight_scale;
};

struct Work {
    Lengths lengths;
    float norm_limit;
    Factors factors;
};

// A graph repeats its launches' arguments, so there the factors are UPLOADED.
KERNEL adam(const float* norm, const Factors* uploaded, POINTER_PARAMETERS Work work) {
    Share share({POINTER_LIST}, work.lengths);
    float *gradients = share.operands[0], *weights = share.operands[1];
    float *firsts = share.operands[2], *seconds = share.operands[3];
    Factors factors = work.factors;
    if (UPLOADED) factors = *uploaded;
    float scale = clipping(*norm, work.norm_limit);
    share.for_each([&](unsigned index) {
        float gradient = gradients[index] * scale;
        float first = average(firsts[index], gradient, factors.first_fraction);
        float second = average(seconds[index], gradient * gradient, factors.second_fraction);
        float direction = first / (sqrtf(second) + factors.epsilon);
        weights[index] = weights[index] * factors.weight_scale - factors.step * direction;
    });
}
#endif

#ifdef ENTRY_rms_prop
struct Work {
    Lengths lengths;
    float norm_limit, learning_rate, fraction, epsilon, momentum;
};

// The average square is followed by the mean if it is CENTERED, and then by the velocity if it has MOMENTUM.
KERNEL rms_prop(const float* norm, POINTER_PARAMETERS Work work) {
    Share share({POINTER_LIST}, work.lengths);
    float *gradients = share.operands[0], *weights = share.operands[1], *squares = share.operands[2];
    float *means = share.operands[2 + CENTERED], *velocities = share.operands[OPERANDS - 1];
    float scale = clipping(*norm, work.norm_limit);
    share.for_each([&](unsigned index) {
        float gradient = gradients[index] * scale;
        float variance = average(squares[index], gradient * gradient, work.fraction);
        if (CENTERED) {
            float mean = average(means[index], gradient, work.fraction);
            variance = fmaxf(variance - mean * mean, 0.0f);
        }
        float direction = gradient / (sqrtf(variance) + work.epsilon);
        if (MOMENTUM) direction = velocities[index] = work.momentum * velocities[index] + direction;
        weights[index] -= work.learning_rate * direction;
    });
}
#endif

#ifdef ENTRY_blend
struct Work {
    Lengths lengths;
    float tau;
};

// With a τ of 1 this is an exact copy, and the targets need not have been written.
KERNEL blend(POINTER_PARAMETERS Work work) {
    Share share({POINTER_LIST}, work.lengths);
    float *sources = share.operands[0], *targets = share.operands[1];
    share.for_each([&](unsigned index) {
        if (work.tau == 1.0f) targets[index] = sources[index];
        else targets[index] = work.tau * sources[index] + (1.0f - work.tau) * targets[index];
    });
}
#endif
