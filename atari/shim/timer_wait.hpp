// Games spend what is left of a frame in a loop of two instructions: a read of the timer, and a branch back to it.
#pragma once

#include "ale/emucore/M6532.hxx"
#include "ale/emucore/System.hxx"

namespace timer_wait {

using ale::stella::M6532;
using ale::stella::System;

constexpr int kInstructions = 2;
constexpr int kReadBytes = 3;
constexpr int kLoopBytes = kReadBytes + 2;
constexpr int kLoopCycles = 4 + 3;

enum Opcode { LDA = 0xAD, LDX = 0xAE, LDY = 0xAC, BIT = 0x2C, BPL = 0x10, BMI = 0x30, BNE = 0xD0, BEQ = 0xF0 };

inline bool is_timer(uint16_t address) { return (address & 0x1284) == 0x0284; }

// An instruction that has just read the timer.
struct Read {
  uint8_t opcode;
  uint16_t address;
  uint8_t value;
  uint8_t accumulator;
  uint16_t next_instruction;
};

// The opcode of a branch that leads from `read` straight back to it, or 0.
inline uint8_t branch_back(const System& system, const Read& read) {
  if (read.opcode != LDA && read.opcode != LDX && read.opcode != LDY && read.opcode != BIT) return 0;
  // Code within a page of plain memory is fetched with no effect, and a branch there takes no extra cycle.
  const uint16_t start = (read.next_instruction - kReadBytes) & System::myAddressMask;
  const uint8_t* const page = system.myPageAccessTable[start >> System::myPageSize].directPeekBase;
  const int offset = start & System::myPageMask;
  if (!page || offset + kLoopBytes > System::myPageMask) return 0;
  const uint8_t* const branch = page + offset + kReadBytes;
  return static_cast<int8_t>(branch[1]) == -kLoopBytes ? branch[0] : 0;
}

// Advances the system's clock by the rounds that change nothing else, up to `most`, and counts them. The round that
// leaves the loop is left to the processor, which then sets its registers.
[[gnu::noinline]] inline uint32_t skip_rounds(System& system, M6532& timer, const Read& read, uint32_t most) {
  const uint8_t branch = branch_back(system, read);
  const uint8_t tested_bits = read.opcode == BIT ? read.accumulator : 0xFF;
  const auto loops = [&](uint8_t value) {
    switch (branch) {
      case BPL: return (value & 0x80) == 0;
      case BMI: return (value & 0x80) != 0;
      case BEQ: return (value & tested_bits) == 0;
      case BNE: return (value & tested_bits) != 0;
      default: return false;
    }
  };
  if (!loops(read.value)) return 0;
  uint32_t rounds = 0;
  for (; rounds < most; rounds++) {
    system.myCycles += kLoopCycles;
    if (!loops(timer.M6532::peek(read.address))) {
      system.myCycles -= kLoopCycles;
      break;
    }
  }
  return rounds;
}

}  // namespace timer_wait
