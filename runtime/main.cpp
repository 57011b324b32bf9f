#include <allot/runtime/detail/program.hpp>

int main(int count, char** arguments) { return allot::runtime::run_program(count, arguments); }
