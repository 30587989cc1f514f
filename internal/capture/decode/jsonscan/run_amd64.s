//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define REPEATED(name, word) DATA name<>+0(SB)/8, $word; DATA name<>+8(SB)/8, $word; GLOBL name<>(SB), RODATA|NOPTR, $16

REPEATED(twos, 0x0202020202020202)
REPEATED(spaces, 0x2020202020202020)
REPEATED(backslashes, 0x5C5C5C5C5C5C5C5C)
REPEATED(zeros, 0x3030303030303030)
REPEATED(nines, 0x0909090909090909)

// From 32-n on, this masks the first n bytes of 32.
DATA window<>+0(SB)/8, $-1
DATA window<>+8(SB)/8, $-1
DATA window<>+16(SB)/8, $-1
DATA window<>+24(SB)/8, $-1
GLOBL window<>(SB), RODATA|NOPTR, $64

// The most that one step loads from its start: a space, a key, a space, a minus, 17 bytes of a number and a comma.
#define REACH 64

// NOT_PLAIN gives a bit for each quote, backslash and control character of 16 bytes.
// XOR with 2 moves the quote to 0x20, just above the control characters.
#define NOT_PLAIN(from, to) \
	MOVOU    from, X0 \
	MOVOU    X0, X1   \
	PCMPEQB  X4, X1   \
	PXOR     X2, X0   \
	PMAXUB   X3, X0   \
	PCMPEQB  X3, X0   \
	POR      X1, X0   \
	PMOVMSKB X0, to

// SAME gives how many of 16 bytes, from an offset on, are those of the key at BX.
#define SAME(offset) \
	MOVOU    offset(SI), X0            \
	MOVOU    (key_text+offset)(BX), X1 \
	PCMPEQB  X1, X0                    \
	PMOVMSKB X0, AX                    \
	NOTL     AX                        \
	TZCNTL   AX, AX

// IF_KEY goes on to the value if the key of column R12 comes next, and otherwise to the label.
#define IF_KEY(otherwise) \
	IMUL3Q $key__size, R12, BX \
	ADDQ   Names_keys(R10), BX \
	MOVQ   key_size(BX), CX    \
	SAME(0)                    \
	CMPQ   AX, CX              \
	JGE    value               \
	CMPL   AX, $16             \
	JNE    otherwise           \
	SAME(16)                   \
	ADDL   $16, AX             \
	CMPQ   AX, CX              \
	JGE    value

// func run(data []byte, at int, names *Names, expect int, out []change.Value) (end, n int)
//
//	SI   the next byte            DI   the end of the last value
//	R8   the end of data          R9   the last place where a step may start
//	R10  names                    R12  the column
//	DX   the next value of out    R11  how many more out takes
TEXT ·run(SB), NOSPLIT, $0-88
	MOVQ  data_base+0(FP), DI
	MOVQ  at+24(FP), SI
	ADDQ  DI, SI
	MOVQ  data_len+8(FP), R8
	ADDQ  DI, R8
	MOVQ  data_cap+16(FP), R9
	LEAQ  -REACH(DI)(R9*1), R9
	MOVQ  names+32(FP), R10
	MOVQ  expect+40(FP), R12
	MOVQ  out_base+48(FP), DX
	MOVQ  out_len+56(FP), R11
	MOVOU twos<>(SB), X2
	MOVOU spaces<>(SB), X3
	MOVOU backslashes<>(SB), X4
	MOVOU zeros<>(SB), X5
	MOVOU nines<>(SB), X6
	CMPQ  data_cap+16(FP), $REACH
	JLT   done

member:
	TESTQ R11, R11
	JZ    done
	CMPQ  SI, R9
	JHI   done
	CMPB  (SI), $' '
	JNE   expected
	INCQ  SI

expected:
	TESTQ R10, R10
	JZ    name
	CMPQ  R12, (Names_keys+8)(R10)
	JCC   name
	IF_KEY(name)

name:
	CMPB   (SI), $'"'
	JNE    done
	NOT_PLAIN(1(SI), AX)
	NOT_PLAIN(17(SI), CX)
	SHLL   $16, CX
	ORL    CX, AX
	BTSL   $29, AX
	TZCNTL AX, AX
	CMPW   1(SI)(AX*1), $0x3A22 // ":
	JNE    done
	LEAQ   3(AX), CX
	XORL   R12, R12
	TESTQ  R10, R10
	JZ     value

	// hashName, of the AX bytes of the name.
	LEAQ window<>+32(SB), BX
	SUBQ AX, BX
	MOVQ $const_golden, CX
	XORL R13, R13

#define HASH_WORD(at) MOVQ (1+at)(SI), AX; ANDQ at(BX), AX; ADDQ AX, R13; IMULQ CX, R13
	HASH_WORD(0)
	HASH_WORD(8)
	HASH_WORD(16)
	HASH_WORD(24)
	MOVQ Names_shift(R10), CX
	SHRQ CX, R13

probe:
	MOVQ    (Names_slots+8)(R10), AX
	DECQ    AX
	ANDQ    AX, R13
	MOVQ    Names_slots(R10), AX
	MOVWLZX (AX)(R13*2), R12
	DECQ    R12
	JMI     done
	IF_KEY(collision)

collision:
	INCQ R13
	JMP  probe

	// CX is the size of the name.
value:
	ADDQ    CX, SI
	MOVBLZX (SI), AX
	CMPB    AX, $' '
	JNE     kind
	INCQ    SI
	MOVBLZX (SI), AX

kind:
	CMPB AX, $'"'
	JNE  other
	INCQ SI
	MOVQ SI, R13

text:
	NOT_PLAIN((SI), CX)
	TESTL    CX, CX
	JNZ      quote
	ADDQ     $16, SI
	CMPQ     SI, R9
	JLS      text
	JMP      done

quote:
	TZCNTL CX, CX
	ADDQ   CX, SI
	CMPB   (SI), $'"'
	JNE    done
	MOVQ   SI, CX
	SUBQ   R13, CX
	INCQ   SI
	MOVL   $const_kindString, AX

	// R13 and CX are the value's two words, AX its kind, and SI its end.
store:
	CMPQ SI, R8
	JCC  done
	ORL  R12, AX
	MOVQ R13, (DX)
	MOVQ CX, 8(DX)
	MOVQ AX, const_columnAt(DX)
	MOVQ SI, DI
	INCQ R12
	ADDQ $const_valueSize, DX
	DECQ R11
	CMPB (SI), $','
	JNE  done
	INCQ SI
	JMP  member

other:
	CMPB AX, $'9'
	JHI  word
	MOVQ SI, R13
	CMPB AX, $'-'
	JNE  digits
	INCQ SI

digits:
	// AX gets a bit for each byte that is no digit, and for all from the 17th on.
	MOVOU    (SI), X0
	PSUBB    X5, X0
	PMAXUB   X6, X0
	PCMPEQB  X6, X0
	PMOVMSKB X0, AX
	NOTL     AX
	TZCNTL   AX, CX
	CMPL     CX, $1
	JLT      done
	JEQ      point
	CMPB     (SI), $'0'
	JEQ      done

point:
	CMPB   (SI)(CX*1), $'.'
	JNE    number
	BTRL   CX, AX
	INCL   CX
	BTL    CX, AX
	JCS    done
	TZCNTL AX, CX

number:
	ADDQ CX, SI
	MOVQ SI, CX
	SUBQ R13, CX
	MOVL $const_kindNumber, AX
	CMPB (SI), $','
	JEQ  store
	CMPB (SI), $'}'
	JEQ  store
	JMP  done

word:
	XORL R13, R13
	XORL CX, CX
	XORL AX, AX
	ADDQ $4, SI
	CMPL -4(SI), $0x6C6C756E // null
	JEQ  store
	MOVL $const_kindBool, AX
	CMPL -4(SI), $0x65757274 // true
	SETEQ CX
	JEQ  store
	INCQ SI
	CMPB -5(SI), $'f'
	JNE  done
	CMPL -4(SI), $0x65736C61 // alse
	JEQ  store

done:
	SUBQ data_base+0(FP), DI
	MOVQ DI, end+72(FP)
	NEGQ R11
	ADDQ out_len+56(FP), R11
	MOVQ R11, n+80(FP)
	RET
