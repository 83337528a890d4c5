# Threads allocate while new methods are compiled and the collector runs.
# usage: julia --threads 4 stress.jl SECONDS
function work(deadline)
    while time() < deadline
        fresh = @eval size -> Libc.free(Libc.malloc(size + $(rand(1:100))))
        for size in 1:500
            Base.invokelatest(fresh, size)
        end
        sum(zeros(1 << 17))
        GC.gc(false)
        yield()
    end
end

@noinline function witness()
    println(ccall(:malloc, Ptr{Cvoid}, (Csize_t,), 43208) == C_NULL ? "failed" : "ok")  # @witness
end

const deadline = time() + parse(Float64, ARGS[1])
foreach(wait, [Threads.@spawn work(deadline) for _ in 1:4])
witness()
