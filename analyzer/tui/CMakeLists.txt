pkg_check_modules(CURSES REQUIRED IMPORTED_TARGET ncursesw)
file(GLOB tui_sources CONFIGURE_DEPENDS *.c)
add_library(rtdump_tui STATIC ${tui_sources})
target_link_libraries(rtdump_tui PUBLIC librtdump rtdump_sos PRIVATE PkgConfig::CURSES)
