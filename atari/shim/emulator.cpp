// A C interface to ALE, for src/emulator.rs. No exception leaves these functions.

#include <algorithm>
#include <memory>
#include <mutex>

#include "ale/ale_interface.hpp"
#include "processor.hpp"
#include "replacements.hpp"
#include "snapshot.hpp"

struct Emulator {
  ale::ALEInterface ale;
  std::string snapshot;

  ale::stella::TIA& video() { return static_cast<ale::stella::TIA&>(ale.theOSystem->console().mediaSource()); }
};

template <class Work>
static bool succeeds(Work work) {
  try {
    work();
    return true;
  } catch (...) {
    return false;
  }
}

// A program that never writes to the video chip never ends its frame, so the cycle count is never reset. The chip
// indexes tables by three times that count, as an `int`. Going back by whole scanlines keeps that from overflowing.
static void limit_cycles(ale::stella::System& system) {
  constexpr uint32_t kCyclesPerLine = 76;
  constexpr uint32_t kPeriod = kCyclesPerLine << 21;
  if (system.myCycles >= 2 * kPeriod) system.myCycles = kPeriod + system.myCycles % kPeriod;
}

extern "C" {

Emulator* rlburn_ale_open(const char* rom_path) {
  static std::once_flag silenced;
  std::unique_ptr<Emulator> emulator;
  const bool opened = succeeds([&] {
    std::call_once(silenced, [] { ale::Logger::setMode(ale::Logger::Error); });
    // Given a ROM that it does not know, loadROM would end the process.
    if (!ale::ALEInterface::isSupportedROM(rom_path)) return;
    emulator = std::make_unique<Emulator>();
    // Some games are started through ALE's own `act`, which by default has sticky actions, seeded by the clock.
    emulator->ale.setFloat("repeat_action_probability", 0);
    emulator->ale.setInt("random_seed", 0);
    emulator->ale.loadROM(rom_path);
  });
  return opened ? emulator.release() : nullptr;
}

// Puts our processor and drawing in the place of ALE's. Their state stays in ALE's objects, so snapshots are the same.
bool rlburn_ale_speed_up(Emulator* emulator) {
  // After each frame ALE copies this many rows of the screen, to where nothing reads them.
  emulator->ale.environment->m_screen.m_rows = 0;
  return succeeds([&] { Processor::install_in(emulator->ale.theOSystem->console().system()); });
}

void rlburn_ale_close(Emulator* emulator) { delete emulator; }

bool rlburn_ale_reset(Emulator* emulator) {
  return succeeds([&] { emulator->ale.reset_game(); });
}

// One frame. ALE's own `act` would add sticky actions, which the caller draws from its own stream, and sound.
bool rlburn_ale_act(Emulator* emulator, int action, int* score) {
  return succeeds([&] {
    limit_cycles(emulator->ale.theOSystem->console().system());
    *score = emulator->ale.environment->oneStepAct(static_cast<ale::Action>(action), ale::PLAYER_B_NOOP, 1.0, 0.0);
  });
}

bool rlburn_ale_game_over(Emulator* emulator) { return emulator->ale.romSettings->isTerminal(); }

int rlburn_ale_lives(Emulator* emulator) { return emulator->ale.romSettings->lives(); }

bool rlburn_ale_uses_action(Emulator* emulator, int action) {
  const auto& game = *emulator->ale.romSettings;
  return game.isMinimal(static_cast<ale::Action>(action)) && game.isLegal(static_cast<ale::Action>(action));
}

const uint8_t* rlburn_ale_screen(Emulator* emulator, size_t* length) {
  *length = emulator->video().width() * emulator->video().height();
  return emulator->video().currentFrameBuffer();
}

void rlburn_ale_grey_levels(Emulator* emulator, uint8_t levels[256]) {
  const auto& palette = emulator->ale.theOSystem->colourPalette();
  // A colour's grey level is kept in the odd entry after it. An odd colour (in a half-drawn frame) thus reads the blue
  // of the next colour, as in ALE.
  for (int colour = 0; colour < 255; colour++) levels[colour] = palette.getGrayscale(colour);
  levels[255] = 0;
}

void rlburn_ale_palette(Emulator* emulator, uint8_t palette[256][3]) {
  for (int colour = 0; colour < 256; colour++) {
    int levels[3];
    emulator->ale.theOSystem->colourPalette().getRGB(colour, levels[0], levels[1], levels[2]);
    std::copy(levels, levels + 3, palette[colour]);
  }
}

// The bytes stay valid until the next call.
const char* rlburn_ale_save(Emulator* emulator, size_t* length) {
  if (!succeeds([&] { emulator->snapshot = snapshot::save(emulator->ale, emulator->video()); })) return nullptr;
  *length = emulator->snapshot.size();
  return emulator->snapshot.data();
}

// Takes any bytes. If they are refused, the emulator stays as it was.
bool rlburn_ale_restore(Emulator* emulator, const char* bytes, size_t length) {
  return succeeds([&] { snapshot::restore(emulator->ale, emulator->video(), {bytes, length}); });
}

}  // extern "C"
