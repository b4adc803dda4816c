// The 6502, with ALE's own instructions and state, in a faster loop.
#pragma once

#include <utility>

#include "ale/emucore/M6502Low.hxx"
#include "timer_wait.hpp"
#include "video.hpp"

class Processor final : public ale::stella::M6502Low {
 public:
  using System = ale::stella::System;

  // Takes the place and the state of the system's own processor.
  static void install_in(System& system) {
    delete std::exchange(system.myM6502, new Processor(static_cast<M6502Low&>(system.m6502())));
  }

  // Runs until the video chip ends the frame, or for that many instructions.
  bool execute(uint32_t instructions) override {
    myExecutionStatus &= FatalErrorBit;
    if (!fatalError()) interpret(instructions);
    video.finish();
    return !fatalError();
  }

 private:
  // All that the instructions ask of the system, besides its memory.
  struct Clock {
    uint32_t cycles;
    void incrementCycles(uint32_t more) { cycles += more; }
  };

  // The console attaches the chip with the timer first.
  explicit Processor(const M6502Low& original)
      : M6502Low(original), video(mySystem->tia()), timer(static_cast<ale::stella::M6532&>(*mySystem->myDevices[0])) {}

  // The instructions find these local variables in place of the members of the same names. A write to the console's
  // memory could change any member, as far as the compiler knows, but not these.
  void interpret(uint32_t remaining) {
    System& system = *this->mySystem;
    Clock clock{system.myCycles};
    Clock* const mySystem = &clock;
    constexpr uint32_t mySystemCyclesPerProcessorCycle = 1;
    uint8_t A = this->A, X = this->X, Y = this->Y, IR = this->IR;
    uint16_t PC = this->PC;
    bool C = this->C;
    // These two are true if they are not 0.
    int N = this->N, notZ = this->notZ;

    uint8_t bus = system.myDataBusState;
    bool after_read = myLastAccessWasRead;
    bool read_timer = false;
    const auto page_of = [pages = system.myPageAccessTable](uint16_t address) {
      return pages + ((address & System::myAddressMask) >> System::myPageSize);
    };
    const auto peek = [&](uint16_t address) __attribute__((always_inline)) {
      const uint8_t* const page = page_of(address)->directPeekBase;
      after_read = true;
      if (__builtin_expect(page != nullptr, 1)) return bus = page[address & System::myPageMask];
      read_timer = timer_wait::is_timer(address);
      return bus = read_device(address, bus, clock.cycles);
    };
    const auto poke = [&](uint16_t address, uint8_t value) __attribute__((always_inline)) {
      if (uint8_t* const page = page_of(address)->directPokeBase) {
        page[address & System::myPageMask] = value;
      } else {
        clock.cycles = write_device(address, value, after_read, clock.cycles);
        if (myExecutionStatus) remaining = 0;
      }
      bus = value;
      after_read = false;
    };
    // Gives the status register, after setting it if there is an argument.
    const auto PS = [&](auto... status) __attribute__((always_inline)) {
      this->N = N, this->notZ = notZ, this->C = C;
      (M6502::PS(status), ...);
      N = this->N, notZ = this->notZ, C = this->C;
      return M6502::PS();
    };

    while (remaining != 0) {
      remaining--;
      uint16_t operandAddress = 0;
      uint8_t operand = 0;
      IR = peek(PC++);
      read_timer = false;
      clock.cycles += ourInstructionProcessorCycleTable[IR];
      switch (IR) {
#include "ale/emucore/M6502Low.ins"
        default:
          myExecutionStatus |= FatalErrorBit;
          remaining = 0;
      }
      if (__builtin_expect(read_timer, 0) && remaining >= timer_wait::kInstructions) {
        const uint32_t most = remaining / timer_wait::kInstructions - 1;
        const uint32_t rounds = timer_wait::skip_rounds(system, timer, {IR, operandAddress, operand, A, PC}, most);
        remaining -= rounds * timer_wait::kInstructions;
        clock.cycles += rounds * timer_wait::kLoopCycles;
      }
    }

    this->A = A, this->X = X, this->Y = Y, this->IR = IR;
    this->PC = PC;
    this->N = N, this->notZ = notZ, this->C = C;
    myLastAccessWasRead = after_read;
    system.myDataBusState = bus;
    system.myCycles = clock.cycles;
  }

  [[gnu::noinline]] uint8_t read_device(uint16_t address, uint8_t bus, uint32_t cycles) {
    mySystem->myCycles = cycles;
    mySystem->myDataBusState = bus;
    return Video::answers(address) ? video.read(address) : mySystem->peek(address);
  }

  // Gives the cycles afterwards, since the video chip may halt the processor until the next line.
  [[gnu::noinline]] uint32_t write_device(uint16_t address, uint8_t value, bool after_read, uint32_t cycles) {
    mySystem->myCycles = cycles;
    myLastAccessWasRead = after_read;
    Video::answers(address) ? video.write(address, value) : mySystem->poke(address, value);
    return mySystem->myCycles;
  }

  Video video;
  ale::stella::M6532& timer;
};
