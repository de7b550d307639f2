/* Nothing relocates the image: it may be copied anywhere, and run by many threads at once. */
ASSERT(SIZEOF(.rela.dyn) == 0, "the translator must keep no address in its initialised data")
ASSERT(_end < 0x200000, "the translator has outgrown room_for_image")

/* The kernel maps the vDSO just below the image, and modelled misses depend on the vDSO's address.
   So a smaller image is padded to this size. An image that outgrows it changes those counts. */
SECTIONS { .bss.padding (NOLOAD) : { . = MAX(ABSOLUTE(.), 0xea000); } } INSERT AFTER .bss;
