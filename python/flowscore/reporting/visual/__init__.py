"""Pictures of the frames behind saved results."""
