add_subdirectory(systemd)
