package ops

import (
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

// Tests reserve ports in blocks. The blocks lie below the ports that kernels hand out, so that no other test's
// connection takes a port while its node restarts.
const firstPort, blockSize, blocks = 20_000, 32, 350

// loopbackAddress matches a loopback address with a port. The host may end in a shell's argument, as in
// 127.0.0.$1:8080.
var loopbackAddress = regexp.MustCompile(`127\.0\.0\.\$?\d:\d+`)

// ports is a block of free ports.
type ports struct {
	base   int
	mapped map[string]int
}

// reservePorts returns a free block of ports. It listens on the block's last port until the test ends, which keeps
// other tests out of the block.
func reservePorts(t *testing.T) *ports {
	t.Helper()
	for _, block := range rand.Perm(blocks) {
		p := &ports{base: firstPort + block*blockSize, mapped: map[string]int{}}
		claim, err := net.Listen("tcp", p.address(blockSize-1))
		if err != nil {
			continue
		}
		t.Cleanup(func() { testkit.Must(t, claim.Close()) })
		if p.free() {
			return p
		}
	}
	t.Fatal("no block of ports is free")
	return nil
}

func (p *ports) address(offset int) string {
	return fmt.Sprint("127.0.0.1:", p.base+offset)
}

func (p *ports) free() bool {
	for offset := range blockSize - 1 {
		tcp, err := net.Listen("tcp", p.address(offset))
		if err != nil || tcp.Close() != nil {
			return false
		}
		udp, err := net.ListenPacket("udp", p.address(offset))
		if err != nil || udp.Close() != nil {
			return false
		}
	}
	return true
}

// remap replaces the port of every loopback address in a text with a port of the block. It leaves the next port free
// too, since a cluster address needs two.
func (p *ports) remap(text string) string {
	return loopbackAddress.ReplaceAllStringFunc(text, func(address string) string {
		host, port, _ := strings.Cut(address, ":")
		if p.mapped[port] == 0 {
			if 2*len(p.mapped)+2 >= blockSize {
				panic("the block of ports is too small")
			}
			p.mapped[port] = p.base + 2*len(p.mapped)
		}
		return fmt.Sprint(host, ":", p.mapped[port])
	})
}
