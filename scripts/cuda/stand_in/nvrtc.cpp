// A stand-in for libnvrtc, which compiles a kernel into a library for the CPU. Its "PTX" is that library's path.
//
// Sources and libraries are kept in the folder `kernels` of STAND_IN_FOLDER, and each source that a process compiles is
// listed in the file that STAND_IN_SOURCES names. STAND_IN_TOOLKIT (13000 for 13.0) is the version that it passes for.
#include <cstring>
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>

#include "report.h"

namespace {

using std::string;
namespace fs = std::filesystem;

enum Result { SUCCESS = 0, INVALID_OPTION = 5, COMPILATION_FAILED = 6 };

struct Program {
    string source, ptx = "", log = "";
};

int toolkit_version() { return setting("STAND_IN_TOOLKIT", 13000); }

// Ours say which of their entries they are for. burn's have one.
string entry_of(const string& source) {
    std::smatch match;
    std::regex entry(R"(#define ENTRY_(\w+)|__global__ void __launch_bounds__\(\d+\)\s*(\w+))");
    std::regex_search(source, match, entry);
    return match.str(1) + match.str(2);
}

string for_the_cpu(const string& source) {
    bool synchronizes = std::regex_search(source, std::regex(R"(__sync|_sync\()"));
    // What it loads, it stores two lines later.
    std::regex load_and_store(R"( (\w+) = \*\w+;\n.*\n\*\w+ = \1;)");
    bool only_copies = entry_of(source).starts_with("unary_numeric") && std::regex_search(source, load_and_store);
    string plain = std::regex_replace(source, std::regex("#include <.*>"), "");
    std::regex dynamic_shared(R"(extern __shared__ [^;]*?(\w+) (\w+)\[\];)");
    plain = std::regex_replace(plain, dynamic_shared, "$1* const $2 = ($1*)stand_in_dynamic_shared;");
    // One instruction with a result and two operands becomes a call: `max.NaN.f32` is `ptx_max_NaN_f32`.
    std::regex instruction(
        R"(asm[a-z ]*\("(\w+)\.(\w+)\.(\w+)[^"]*" : "=f"\((\w+)\) : "."(\(\w+\)), "."(\(\w+\)) ?\))");
    plain = std::regex_replace(plain, instruction, "$4 = ptx_$1_$2_$3($5, $6)");
    string habits = std::to_string(synchronizes) + ", " + std::to_string(only_copies);
    return plain + "\nSTAND_IN_EXPORT(" + entry_of(source) + ", " + habits + ")\n";
}

// Other processes may be compiling the same source, so each works under a name of its own.
bool compile(Program& program, const string& stem) {
    string own = stem + "." + std::to_string(gettid());
    std::ofstream(own + ".cu") << program.source;
    std::ofstream(own + ".cpp") << for_the_cpu(program.source);
    string command = "'" STAND_IN_FOLDER "/compile-kernel' '" + own + ".cpp' '" + own + ".so' 2>'" + own + ".log'";
    bool has_compiled = system(command.c_str()) == 0;
    program.log = (std::stringstream() << std::ifstream(own + ".log").rdbuf()).str();
    fs::rename(own + ".cu", stem + ".cu");
    if (has_compiled) fs::rename(own + ".so", stem + ".so");
    fs::remove(own + ".cpp");
    fs::remove(own + ".log");
    return has_compiled;
}

}  // namespace

extern "C" {

Result nvrtcVersion(int* major, int* minor) {
    *major = toolkit_version() / 1000;
    *minor = toolkit_version() % 1000 / 10;
    return SUCCESS;
}

Result nvrtcCreateProgram(Program** program, const char* source, const char*, int, const char**, const char**) {
    *program = new Program{source};
    return SUCCESS;
}

Result nvrtcCompileProgram(Program* program, int option_count, const char** options) {
    for (int index = 0, capability; index < option_count; index++) {
        if (sscanf(options[index], "--gpu-architecture=sm_%d", &capability) != 1) continue;
        // As the real ones: 13 has dropped Volta, and Blackwell came with 12.8.
        if (toolkit_version() >= 13000 ? capability < 75 : toolkit_version() < 12080 && capability >= 100) {
            program->log = "nvrtc: error: invalid value for --gpu-architecture (-arch)";
            return INVALID_OPTION;
        }
    }
    string name = entry_of(program->source).substr(0, 60) + "-" + std::to_string(std::hash<string>()(program->source));
    string stem = STAND_IN_FOLDER "/kernels/" + name;
    if (!fs::exists(stem + ".so") && !compile(*program, stem)) return COMPILATION_FAILED;
    if (const char* list = getenv("STAND_IN_SOURCES")) std::ofstream(list, std::ios::app) << stem + ".cu\n";
    program->ptx = std::to_string(toolkit_version()) + " " + stem + ".so";
    return SUCCESS;
}

Result nvrtcGetPTXSize(Program* program, size_t* size) {
    *size = program->ptx.size() + 1;
    return SUCCESS;
}

Result nvrtcGetPTX(Program* program, char* ptx) {
    strcpy(ptx, program->ptx.c_str());
    return SUCCESS;
}

Result nvrtcGetProgramLogSize(Program* program, size_t* size) {
    *size = program->log.size() + 1;
    return SUCCESS;
}

Result nvrtcGetProgramLog(Program* program, char* log) {
    strcpy(log, program->log.c_str());
    return SUCCESS;
}
}
