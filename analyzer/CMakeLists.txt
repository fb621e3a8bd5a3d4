pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libelf jansson zlib)
# Loaded on first use, so only their headers are needed.
pkg_check_modules(CODECS REQUIRED libzstd liblzma liblz4)
find_path(DWARF_INCLUDE_DIR libdwarf.h PATH_SUFFIXES libdwarf-2 libdwarf-0 libdwarf REQUIRED)
find_library(DWARF_LIBRARY dwarf REQUIRED)
# libiberty's demangler is the one behind __cxa_demangle, without the millisecond that libstdc++ adds to each start.
find_library(IBERTY_LIBRARY iberty REQUIRED)

set(sources)
foreach(layer base arch dump image metadata layout log clr aot heap unwind target checks report inputs triage)
    file(GLOB_RECURSE layer_sources CONFIGURE_DEPENDS ${layer}/*.c)
    list(APPEND sources ${layer_sources})
endforeach()

file(GLOB layouts CONFIGURE_DEPENDS layout/data/*.layout)
add_custom_command(
    OUTPUT builtin_layouts.c
    COMMAND ${CMAKE_COMMAND} -DDATA=${CMAKE_CURRENT_SOURCE_DIR}/layout/data -DOUTPUT=builtin_layouts.c
            -P ${CMAKE_CURRENT_SOURCE_DIR}/layout/embed.cmake
    DEPENDS ${layouts} layout/embed.cmake)

# The page of `rtdump memory --html`, as a C array.
file(READ report/memory/page.html page HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," page "${page}")
file(CONFIGURE OUTPUT memory_page.c CONTENT "const char memory_page[] = {${page} 0};\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/memory/page.html)

add_library(librtdump STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/memory_page.c builtin_layouts.c)
set_target_properties(librtdump PROPERTIES OUTPUT_NAME rtdump)
target_include_directories(librtdump PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(librtdump SYSTEM PRIVATE ${DWARF_INCLUDE_DIR} ${CODECS_INCLUDE_DIRS})
target_link_libraries(librtdump PUBLIC PkgConfig::LIBRARIES ${DWARF_LIBRARY} ${IBERTY_LIBRARY} Threads::Threads
                                       ${CMAKE_DL_LIBS})
if(RTDUMP_SANITIZE)
    set_property(SOURCE triage/pool.c APPEND PROPERTY COMPILE_DEFINITIONS RTDUMP_SANITIZE)
    target_compile_options(librtdump PUBLIC -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(librtdump PUBLIC -fsanitize=address,undefined)
endif()

add_subdirectory(tui)

file(GLOB cli_sources CONFIGURE_DEPENDS collect/*.c cli/*.c)
add_executable(rtdump ${cli_sources})
target_compile_definitions(rtdump PRIVATE RTDUMP_VERSION="${PROJECT_VERSION}")
target_link_libraries(rtdump PRIVATE librtdump core_writer rtdump_tui rtdump_sos)
install(TARGETS rtdump)
# The tarball keeps its libraries there. An RPATH, unlike a RUNPATH, also serves the libraries that those need.
set_target_properties(rtdump PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/rtdump")
target_link_options(rtdump PRIVATE LINKER:--disable-new-dtags)
