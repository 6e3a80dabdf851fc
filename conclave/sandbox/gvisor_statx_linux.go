package sandbox

// An old runsc, such as Debian 12's, fails statx(2) with EINVAL if it has the flag AT_NO_AUTOMOUNT, which
// ls and stat have set since coreutils 9.1. So its guests preload a library whose statx clears that flag.
// The library is written out here, since the daemon is built without a C compiler.

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"regexp"
	"runtime"
)

const (
	preloadList = "/etc/ld.so.preload"
	statxPath   = "/.wardgate/statx.so"
	// statxFixed is a date, as versions of runsc hold them, after which the flag is accepted.
	statxFixed = "20230301"
)

// statxFiles returns the files that a guest of this version of runsc needs, by path.
func statxFiles(version string) map[string][]byte {
	date := regexp.MustCompile(`20\d{6}`).FindString(version)
	if runtime.GOARCH != "amd64" || date == "" || date >= statxFixed {
		return nil
	}
	others, _ := os.ReadFile(preloadList) // few hosts have one
	return map[string][]byte{statxPath: statxLibrary(), preloadList: append([]byte(statxPath+"\n"), others...)}
}

// statxLibrary is an x86-64 shared object with one function:
//
//	int statx(a, b, flags, d, e) { return syscall(SYS_statx, a, b, flags & ~AT_NO_AUTOMOUNT, d, e); }
func statxLibrary() []byte {
	// The offsets of its parts, which are their addresses too. The last two are in a page that can be written.
	const hash, symbols, names, relocation, code, dynamic, slot, size = 288, 320, 400, 416, 448, 4096, 4256, 4264
	const nameText, statxName, syscallName = "\x00statx\x00syscall\x00", 1, 7
	const headerSize, segmentSize, symbolSize, relocationSize, page = 64, 56, 24, 24, 4096
	instructions := []byte{
		0x4d, 0x89, 0xc1, // mov r9, r8
		0x49, 0x89, 0xc8, // mov r8, rcx
		0x89, 0xd1, // mov ecx, edx
		0x80, 0xe5, 0xf7, // and ch, ~8
		0x48, 0x89, 0xf2, // mov rdx, rsi
		0x48, 0x89, 0xfe, // mov rsi, rdi
		0xbf, 0x4c, 0x01, 0x00, 0x00, // mov edi, 332
		0xff, 0x25, // jmp [rip + the next four bytes]
	}
	instructions = binary.LittleEndian.AppendUint32(instructions, uint32(slot-code-len(instructions)-4))
	segment := func(kind elf.ProgType, flags elf.ProgFlag, from, to uint64) elf.Prog64 {
		return elf.Prog64{
			Type: uint32(kind), Flags: uint32(flags), Align: page,
			Off: from, Vaddr: from, Filesz: to - from, Memsz: to - from,
		}
	}
	segments := []elf.Prog64{
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_X, 0, dynamic),
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_W, dynamic, size),
		segment(elf.PT_DYNAMIC, elf.PF_R|elf.PF_W, dynamic, slot),
		segment(elf.PT_GNU_STACK, elf.PF_R|elf.PF_W, 0, 0),
	}
	function := elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC)
	entry := func(tag elf.DynTag, value int) elf.Dyn64 { return elf.Dyn64{Tag: int64(tag), Val: uint64(value)} }
	parts := map[int]any{
		0: elf.Header64{
			Ident:     [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:      uint16(elf.ET_DYN),
			Machine:   uint16(elf.EM_X86_64),
			Version:   uint32(elf.EV_CURRENT),
			Phoff:     headerSize,
			Ehsize:    headerSize,
			Phentsize: segmentSize,
			Phnum:     uint16(len(segments)),
		},
		headerSize: segments,
		hash:       []uint32{1, 3, 1, 0, 0, 0}, // one bucket and three symbols; the bucket holds statx alone
		symbols: []elf.Sym64{
			{},
			{Name: statxName, Info: function, Shndx: 1, Value: code},
			{Name: syscallName, Info: function},
		},
		names:      []byte(nameText),
		relocation: elf.Rela64{Off: slot, Info: elf.R_INFO(2, uint32(elf.R_X86_64_GLOB_DAT))},
		code:       instructions,
		dynamic: []elf.Dyn64{
			entry(elf.DT_HASH, hash),
			entry(elf.DT_SYMTAB, symbols),
			entry(elf.DT_SYMENT, symbolSize),
			entry(elf.DT_STRTAB, names),
			entry(elf.DT_STRSZ, len(nameText)),
			entry(elf.DT_RELA, relocation),
			entry(elf.DT_RELASZ, relocationSize),
			entry(elf.DT_RELAENT, relocationSize),
		},
	}
	file := make([]byte, size)
	for offset, part := range parts {
		_, _ = binary.Encode(file[offset:], binary.LittleEndian, part) // each has a fixed size, and fits
	}
	return file
}
