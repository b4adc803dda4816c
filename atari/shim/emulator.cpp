// A C interface to ALE, for src/emulator.rs. No exception leaves these functions.

#include <algorithm>
#include <memory>
#include <mutex>

#include "ale/ale_interface.hpp"
#include "snapshot.hpp"

// ALE's colour averaging is never turned on. Its real constructor fills tables, which is most of an emulator's start.
ale::PhosphorBlend::PhosphorBlend(stella::OSystem* system) : m_osystem(system) {}
void ale::PhosphorBlend::process(ALEScreen&) { throw std::logic_error("colour averaging is left out"); }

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

extern "C" {

Emulator* rlburn_ale_open(const char* rom_path) {
  static std::once_flag silenced;
  std::unique_ptr<Emulator> emulator;
  const bool opened = succeeds([&] {
    std::call_once(silenced, [] { ale::Logger::setMode(ale::Logger::Error); });
    // Given a ROM that it does not know, loadROM would end the process.
    if (!ale::ALEInterface::isSupportedROM(rom_path)) return;
    emulator = std::make_unique<Emulator>();
    emulator->ale.loadROM(rom_path);
  });
  return opened ? emulator.release() : nullptr;
}

void rlburn_ale_close(Emulator* emulator) { delete emulator; }

bool rlburn_ale_reset(Emulator* emulator) {
  return succeeds([&] { emulator->ale.reset_game(); });
}

// One frame. ALE's own `act` would add sticky actions, which the caller draws from its own stream, and sound.
bool rlburn_ale_act(Emulator* emulator, int action, int* score) {
  return succeeds([&] {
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

bool rlburn_ale_restore(Emulator* emulator, const char* bytes, size_t length) {
  return succeeds([&] { snapshot::restore(emulator->ale, emulator->video(), {bytes, length}); });
}

}  // extern "C"
