"""Side constraints for the engines, as a short sequence of unconstrained problems."""
