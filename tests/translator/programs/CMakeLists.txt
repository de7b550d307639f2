# Sanitizers cannot be linked into static programs, and `bare` depends on -O0.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-O0;-Wall;-Wextra" LINK_OPTIONS "")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(bare bare.c)
target_compile_options(bare PRIVATE -ffreestanding -fno-stack-protector)
target_link_options(bare PRIVATE -nostdlib -static)

add_executable(sorts sorts.c)
target_link_options(sorts PRIVATE -static)

add_custom_target(translated_programs DEPENDS bare sorts)

add_library(scenarios OBJECT
  changed_code.c confined.c exceptions.cpp frames.c frozen_code.c killed.c late_handler.c
  processes.c scenario.c self.c signals.c threads.c unusual.c)
target_compile_options(scenarios PRIVATE -fPIE)
target_compile_definitions(scenarios PRIVATE _GNU_SOURCE)
target_link_libraries(scenarios PUBLIC Threads::Threads m)

foreach(linking IN ITEMS pie no-pie static static-pie)
  add_executable(scenarios-${linking})
  target_link_libraries(scenarios-${linking} PRIVATE scenarios)
  target_link_options(scenarios-${linking} PRIVATE -${linking})
  add_dependencies(translated_programs scenarios-${linking})
endforeach()
