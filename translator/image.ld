/* Nothing relocates the image: it may be copied anywhere, and run by many threads at once. */
ASSERT(SIZEOF(.rela.dyn) == 0, "the translator must keep no address in its initialised data")
ASSERT(_end < 0x200000, "the translator has outgrown room_for_image")
