import type { Ecosystem } from "../ecosystem.ts";

const SOURCE = "int add(int a, int b) { return a + b; }\n";
const lists = (...tests: string[]) => `cmake_minimum_required(VERSION 3.20)
project(calc C)
find_package(ZLIB REQUIRED)
add_library(calc calc.c)
enable_testing()
foreach(name ${tests.join(" ")})
  add_executable(\${name} \${name}.c)
  target_link_libraries(\${name} calc ZLIB::ZLIB)
  add_test(NAME \${name} COMMAND \${name})
endforeach()
`;
const testFile = (declaration: string, value: string, expected: number) => `#include <stdio.h>
#include <zlib.h>
${declaration};
int main(void) {
  printf("zlib %s: got %d, want ${expected}\\n", zlibVersion(), ${value});
  return ${value} != ${expected};
}
`;

/** Its dependency is the system's zlib. CMake has no registry, so nothing is installed. */
export const cmake: Ecosystem = {
  name: "cmake",
  programs: ["cmake", "ctest", "make", "cc"],
  files: () => ({
    ".gitignore": "build/\n",
    "CMakeLists.txt": lists("adds"),
    "calc.c": SOURCE,
    "adds.c": testFile("int add(int, int)", "add(2, 3)", 5),
  }),
  setUp: "cmake -S . -B build",
  test: "cmake --build build && ctest --test-dir build --output-on-failure",
  caches: [],
  source: "calc.c",
  failure: /got -1, want 5/,
  feature: (name) => ({
    "CMakeLists.txt": lists("adds", name),
    "calc.c": `${SOURCE}int twice(int a) { return add(a, a); }\n`,
    [`${name}.c`]: testFile("int twice(int)", "twice(4)", 8),
  }),
};
