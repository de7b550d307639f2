// Frames as arm64's compilers make them, at addresses that the test knows.
    .text
    .type leaf, %function
leaf:                               // +0x00
    .cfi_startproc
    nop
    ret
    .cfi_endproc
    .size leaf, . - leaf

    .type signs, %function
signs:                              // +0x08
    .cfi_startproc
    paciasp
    .cfi_negate_ra_state
    stp x29, x30, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    bl leaf
    nop                             // +0x14
    .cfi_endproc
    .size signs, . - signs

    .type first, %function
first:                              // +0x18
    .cfi_startproc
    .cfi_undefined x30
    bl signs
    bl puts                         // +0x1c
    .cfi_endproc
    .size first, . - first
