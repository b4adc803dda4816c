// The beam, which crosses the screen behind the processor. It catches up only when the picture is about to change.
#pragma once

#include <algorithm>
#include <climits>

#include "painter.hpp"

class Beam {
 public:
  using TIA = ale::stella::TIA;

  explicit Beam(TIA& chip) : chip(chip), painter(chip) {}

  // Notes that all before `clock` is to be drawn as the chip is now.
  void owe(int clock) { due = std::max(due, clock); }

  [[gnu::noinline]] void catch_up() {
    const int clock = std::min(due, chip.myClockStopDisplay);
    if (clock < chip.myClockStartDisplay) return;
    while (chip.myClockAtLastUpdate < clock) {
      const int start = kClocksPerLine - chip.myClocksToEndOfScanLine - kBlankClocks;
      const int clocks = std::min(clock - chip.myClockAtLastUpdate, chip.myClocksToEndOfScanLine);
      chip.myClockAtLastUpdate += clocks;
      chip.myClocksToEndOfScanLine -= clocks;
      draw(std::max(start, 0), start + clocks);
      if (chip.myClockAtLastUpdate < clock) start_line();
    }
  }

  // Leaves the chip whole, for ALE to go on with, and to set its clocks back.
  void finish() {
    catch_up();
    due = INT_MIN;
  }

 private:
  // Moving the objects at the start of a line hides this many pixels.
  static constexpr int kMotionBlankPixels = 8;

  void draw(int start, int end) {
    if (start >= end) return;
    uint8_t* const line = chip.myFramePointer - start;
    painter.draw(line, start, end);
    chip.myFramePointer = line + end;
    if (chip.myHMOVEBlankEnabled && start < kMotionBlankPixels) {
      std::fill(line + start, line + kMotionBlankPixels, 0);
      chip.myHMOVEBlankEnabled = end < kMotionBlankPixels;
    }
  }

  void start_line() {
    // The starfield of Cosmic Ark is left to ALE, with the line's first clock.
    if (chip.myM0CosmicArkMotionEnabled) return chip.updateFrame(chip.myClockAtLastUpdate + 1);
    chip.myClocksToEndOfScanLine = kClocksPerLine;
    chip.myCurrentPFMask = TIA::ourPlayfieldTable[chip.myCTRLPF & 1];
    chip.myCurrentP0Mask = every_copy(chip.myPOSP0, chip.myNUSIZ0);
    chip.myCurrentP1Mask = every_copy(chip.myPOSP1, chip.myNUSIZ1);
  }

  // A player's mask. In the line that moved it, its first copy may have been left out.
  static const uint8_t* every_copy(int position, uint8_t number_and_size) {
    return &TIA::ourPlayerMaskTable[position & 3][0][number_and_size & 7][kPixelsPerLine - (position & ~3)];
  }

  TIA& chip;
  Painter painter;
  int due = INT_MIN;
};
