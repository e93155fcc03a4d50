package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"github.com/bubgen/bubgen/runtime/bub"
)

// An addressFilter restricts connections to public addresses and to those in web.allow. It checks the IP address
// at dial time, so a host name, an alternative notation, a redirect or DNS rebinding cannot bypass it.
type addressFilter struct {
	hosts  []string // "host" or "host:port"
	ranges []netip.Prefix
}

func newAddressFilter(allow []string) (addressFilter, error) {
	var g addressFilter
	var errs []error
	for _, entry := range allow {
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			g.ranges = append(g.ranges, prefix)
		} else if addr, err := netip.ParseAddr(entry); err == nil {
			g.ranges = append(g.ranges, netip.PrefixFrom(addr, addr.BitLen()))
		} else if entry != "" && !strings.ContainsAny(entry, "/*@ ") {
			g.hosts = append(g.hosts, strings.ToLower(entry))
		} else {
			errs = append(errs, fmt.Errorf("invalid web.allow entry %q; write a host, a host:port, an address, or a range such as 10.1.0.0/16", entry))
		}
	}
	return g, errors.Join(errs...)
}

func (g addressFilter) dialContext(ctx context.Context, network, hostPort string) (net.Conn, error) {
	var dialer net.Dialer
	dialer.Control = func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return g.checkAddress(hostPort, resolved.Addr())
	}
	return dialer.DialContext(ctx, network, hostPort)
}

// checkAddress returns an error unless addr, to which hostPort resolved, is public or allowed.
func (g addressFilter) checkAddress(hostPort string, addr netip.Addr) error {
	hostPort, addr = strings.ToLower(hostPort), addr.Unmap().WithZone("")
	host, _, _ := net.SplitHostPort(hostPort)
	if isPublic(addr) || slices.Contains(g.hosts, host) || slices.Contains(g.hosts, hostPort) ||
		slices.ContainsFunc(g.ranges, func(p netip.Prefix) bool { return p.Contains(addr) }) {
		return nil
	}
	return bub.Errorf(bub.ErrorInvalidInput, "%s is not a public address; an operator can add it to the setting web.allow", hostPort)
}

// isPublic reports whether addr is outside the ranges in IANA's special-purpose address registries.
func isPublic(addr netip.Addr) bool {
	isInRanges := func(ranges ...string) bool {
		return slices.ContainsFunc(ranges, func(r string) bool { return netip.MustParsePrefix(r).Contains(addr) })
	}
	switch {
	case isInRanges("64:ff9b::/96"): // NAT64 embeds an IPv4 address in the last four bytes.
		return isPublic(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	case addr.Is6():
		return isInRanges("2000::/3") && !isInRanges(
			"2001::/23", "2002::/16", // protocol assignments and 6to4, which tunnel to IPv4
			"2001:db8::/32", "3fff::/20", // documentation
		)
	default:
		return addr.IsGlobalUnicast() && !addr.IsPrivate() && !isInRanges(
			"0.0.0.0/8", "240.0.0.0/4", "192.0.0.0/24", "192.88.99.0/24", // reserved
			"100.64.0.0/10", "198.18.0.0/15", // carrier-grade NAT, and the benchmarking range that VPN clients use
			"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", // documentation
			"168.63.129.16/32", // Azure's host agent, which is in a public range
		)
	}
}
