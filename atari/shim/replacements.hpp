// What stands in for the two of ALE's source files that the build leaves out. Include it in one translation unit only.
#pragma once

#include <stdexcept>

#include "ale/environment/stella_environment.hpp"

namespace ale {

// Colour averaging is never turned on. The real constructor fills tables, which is most of an emulator's start.
PhosphorBlend::PhosphorBlend(stella::OSystem* system) : m_osystem(system) {}
void PhosphorBlend::process(ALEScreen&) { throw std::logic_error("colour averaging is left out"); }

// At each reset a game's rules get a new wrapper, and press buttons through it until RAM shows the wanted mode. Parts
// of the console outlive a reset, so after a forged snapshot that may never happen. This wrapper gives up.
namespace menu {

// Name This Game takes the most, about 400.
constexpr size_t kMaxFrames = 2000;
static thread_local size_t frames_played = 0;

static void count(size_t frames) {
  frames_played += frames;
  if (frames_played > kMaxFrames) throw std::runtime_error("the game does not reach its mode");
}

}  // namespace menu

StellaEnvironmentWrapper::StellaEnvironmentWrapper(StellaEnvironment& environment) : m_environment(environment) {
  menu::frames_played = 0;
  // Snapshots leave this generator out, so it must carry nothing from one reset to the next.
  environment.getEnvironmentRNG().seed(0);
}

reward_t StellaEnvironmentWrapper::act(Action left, Action right, float left_strength, float right_strength) {
  menu::count(1);
  return m_environment.act(left, right, left_strength, right_strength);
}

void StellaEnvironmentWrapper::softReset() {
  menu::count(m_environment.m_num_reset_steps);
  m_environment.softReset();
}

void StellaEnvironmentWrapper::pressSelect(size_t frames) {
  menu::count(frames + 1);
  m_environment.pressSelect(frames);
}

stella::Random& StellaEnvironmentWrapper::getEnvironmentRNG() { return m_environment.getEnvironmentRNG(); }

}  // namespace ale
