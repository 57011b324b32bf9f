// liballot.so offers no composition of its own. The linker takes all of it from allot::runtime.
