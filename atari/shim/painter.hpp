// What the video chip's six objects make of a span of one scanline, 16 pixels at a time: colours, and collisions.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "ale/emucore/TIA.hxx"
#include "scanline.hpp"

class Painter {
 public:
  using TIA = ale::stella::TIA;

  // Places in the chip's `myColor`.
  enum Colour { kBackgroundColour, kFieldColour, kLeftPlayerColour, kRightPlayerColour };

  explicit Painter(TIA& chip) : chip(chip) {
    for (int reflected : {0, 1}) {
      for (int x = 0; x < kPixelsPerLine; x += kCellPixels) {
        cell_bits[reflected][x / kCellPixels] = TIA::ourPlayfieldTable[reflected][x];
      }
    }
  }

  // Draws the pixels of `line` from `start` to before `end`, and latches their collisions.
  void draw(uint8_t* __restrict line, int start, int end) {
    const bool blank = chip.myVBLANK & 0x02;
    const int enabled = blank ? 0 : chip.myEnabledObjects & kAllObjects;
    if (!enabled) {
      std::memset(line + start, blank ? 0 : chip.myColor[kBackgroundColour], end - start);
      return;
    }
    const int first = start & -kBlockPixels;
    const int last = (end - 1) & -kBlockPixels;
    const Block before = load(line + first);
    const Block after = load(line + last);
    for (int x = first; x < end; x += kBlockPixels) store(line + x, colours(enabled, x));
    store(line + first, select(left_of(start, first), before, load(line + first)));
    store(line + last, select(left_of(end, last), load(line + last), after));

    const bool may_latch_more = TIA::ourCollisionTable[enabled] & ~chip.myCollision;
    if (!may_latch_more) return;
    for (int x = first; x < end; x += kBlockPixels) latch_collisions(enabled, x, start, end);
  }

 private:
  static constexpr int kBlockPixels = 16;
  // Each bit of the playfield is a cell.
  static constexpr int kCellPixels = 4;
  static constexpr int kAllObjects = 0x3F;

  // A colour for each pixel or, as a mask, −1 or 0.
  using Block = int8_t __attribute__((vector_size(kBlockPixels)));
  using Cells = uint32_t __attribute__((vector_size(kBlockPixels)));
  using Halves = uint64_t __attribute__((vector_size(kBlockPixels)));

  static Block load(const void* address) {
    Block block;
    std::memcpy(&block, address, sizeof block);
    return block;
  }
  static void store(void* address, Block block) { std::memcpy(address, &block, sizeof block); }
  static Block repeat(uint32_t word) { return Block(Cells{} + word); }
  static Block select(Block mask, Block yes, Block no) { return no ^ (mask & (yes ^ no)); }
  static bool any(Block mask) { return Halves(mask)[0] | Halves(mask)[1]; }

  // The pixels of the block at `x` that are left of `edge`.
  static Block left_of(int edge, int x) {
    static constexpr auto kStep = [] {
      std::array<int8_t, 2 * kPixelsPerLine> step{};
      for (int i = 0; i < kPixelsPerLine; i++) step[i] = -1;
      return step;
    }();
    return load(&kStep[kPixelsPerLine - edge + x]);
  }

  // The pixels of the block at `x` that an enabled object leaves free.
  [[gnu::always_inline]] Block free_of(int object, int x) const {
    const auto sprite = [x](const uint8_t* mask, uint8_t bits) {
      return Block((load(mask + x) & repeat(bits * 0x01010101u)) == 0);
    };
    switch (object) {
      case TIA::myP0Bit: return sprite(chip.myCurrentP0Mask, chip.myCurrentGRP0);
      case TIA::myP1Bit: return sprite(chip.myCurrentP1Mask, chip.myCurrentGRP1);
      case TIA::myM0Bit: return sprite(chip.myCurrentM0Mask, 1);
      case TIA::myM1Bit: return sprite(chip.myCurrentM1Mask, 1);
      case TIA::myBLBit: return sprite(chip.myCurrentBLMask, 1);
      default:
        const bool reflected = chip.myCurrentPFMask == TIA::ourPlayfieldTable[1];
        return Block((Cells(load(&cell_bits[reflected][x / kCellPixels])) & chip.myPF) == 0);
    }
  }

  // Paints from the back to the front.
  [[gnu::always_inline]] Block colours(int enabled, int x) const {
    Block block = repeat(chip.myColor[kBackgroundColour]);
    const auto paint = [&](int object, Colour colour) __attribute__((always_inline)) {
      if (enabled & object) block = select(free_of(object, x), block, repeat(chip.myColor[colour]));
    };
    const bool in_front = chip.myPlayfieldPriorityAndScore & TIA::PriorityBit;
    // In score mode, each half of the playfield has a player's colour. In front, ALE shows that only while it is alone.
    const bool scores = (chip.myPlayfieldPriorityAndScore & TIA::ScoreBit) && (!in_front || enabled == TIA::myPFBit);
    if (!in_front) paint(TIA::myBLBit, kFieldColour);
    if (!in_front && !scores) paint(TIA::myPFBit, kFieldColour);
    paint(TIA::myM1Bit, kRightPlayerColour);
    paint(TIA::myP1Bit, kRightPlayerColour);
    if (scores) paint(TIA::myPFBit, x < kPixelsPerLine / 2 ? kLeftPlayerColour : kRightPlayerColour);
    paint(TIA::myM0Bit, kLeftPlayerColour);
    paint(TIA::myP0Bit, kLeftPlayerColour);
    if (in_front) paint(TIA::myBLBit, kFieldColour);
    if (in_front && !scores) paint(TIA::myPFBit, kFieldColour);
    return block;
  }

  [[gnu::always_inline]] void latch_collisions(int enabled, int x, int start, int end) {
    Block objects{};
#pragma GCC unroll 6
    for (int object = 1; object < kAllObjects; object <<= 1) {
      if (enabled & object) objects |= ~free_of(object, x) & static_cast<int8_t>(object);
    }
    const bool two_meet = any(objects & (objects - 1));
    if (!two_meet) return;
    objects &= left_of(end, x) & ~left_of(start, x);
    uint16_t latches = 0;
    for (int pixel = 0; pixel < kBlockPixels; pixel++) latches |= TIA::ourCollisionTable[objects[pixel]];
    chip.myCollision |= latches;
  }

  TIA& chip;
  // Which bit of the playfield each cell shows, without and with reflection.
  uint32_t cell_bits[2][kPixelsPerLine / kCellPixels];
};
