package hook

import "iter"

// Guard attributes the errors and panics of stream to site, the implementation
// that returned it. Panics in the consumer's loop body propagate unchanged. Guard
// returns nil if stream is nil.
func Guard[E any](site Site, stream iter.Seq2[E, error]) iter.Seq2[E, error] {
	if stream == nil {
		return nil
	}
	return func(yield func(E, error) bool) {
		var inConsumer, stopped bool
		defer func() {
			if inConsumer {
				return
			}
			if value := recover(); value != nil && !stopped {
				var zero E
				yield(zero, site.WrapError(Recovered(value)))
			}
		}()
		stream(func(element E, err error) bool {
			if stopped {
				return false
			}
			if err != nil {
				err = site.WrapError(err)
			}
			inConsumer = true
			stopped = !yield(element, err)
			inConsumer = false
			return !stopped
		})
	}
}
