pkg_check_modules(LIBUNWIND REQUIRED libunwind)

# -fno-plt: binding a function on its first call takes kilobytes of a stack that may have none to spare.
set(crash_safe_options -fno-plt -fvisibility=hidden -fPIC)

file(GLOB writer_sources CONFIGURE_DEPENDS writer/*.c)
add_library(core_writer STATIC ${writer_sources})
target_include_directories(core_writer PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(core_writer PRIVATE ${crash_safe_options})

file(GLOB crash_sources CONFIGURE_DEPENDS crash/*.c)
add_library(rtdump-crash SHARED ${crash_sources})
set_target_properties(rtdump-crash PROPERTIES VERSION 1.0.0 SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(rtdump-crash PUBLIC include PRIVATE ${LIBUNWIND_INCLUDE_DIRS})
target_compile_options(rtdump-crash PRIVATE ${crash_safe_options})
# nodelete: its signal handlers must outlive a dlclose.
target_link_options(rtdump-crash PRIVATE LINKER:-z,nodelete)
target_link_libraries(rtdump-crash PRIVATE core_writer Threads::Threads ${CMAKE_DL_LIBS})

file(RELATIVE_PATH PREFIX_FROM_PKGCONFIG ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(rtdump-crash.pc.in rtdump-crash.pc @ONLY)
install(TARGETS rtdump-crash)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rtdump-crash.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The runtime core emits x64 code. It is read through its DWARF, so it always has some, and keeps its frames.
function(add_runtime_core name)
    file(GLOB sources CONFIGURE_DEPENDS core/*.c failures/*.c)
    add_executable(${name} ${sources})
    target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_compile_options(${name} PRIVATE -g -Og -fno-omit-frame-pointer ${ARGN})
    target_link_libraries(${name} PRIVATE rtdump-crash Threads::Threads)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_runtime_core(runtime-core)
    if(BUILD_TESTING)
        add_runtime_core(runtime-core-shifted -DEXTRA_DEBUG_FIELDS)
    endif()
endif()

if(BUILD_TESTING)
    add_executable(victim ${PROJECT_SOURCE_DIR}/fixtures/crash/victim.c)
    target_compile_options(victim PRIVATE -g -O1 -fno-inline -fno-plt)
    target_link_libraries(victim PRIVATE rtdump-crash Threads::Threads)
endif()
