# Loaded on first use, so only its headers are needed.
pkg_check_modules(CURSES REQUIRED ncursesw)
file(GLOB tui_sources CONFIGURE_DEPENDS *.c)
add_library(rtdump_tui STATIC ${tui_sources})
target_compile_options(rtdump_tui PRIVATE ${CURSES_CFLAGS})
target_link_libraries(rtdump_tui PUBLIC librtdump rtdump_sos)
