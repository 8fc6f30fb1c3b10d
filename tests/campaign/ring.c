/* Each rank holds a noisy value that relaxes towards the argument; rank 0 prints their mean until STOP appears. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size, stop = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < 2) return 9; /* without PMI, each rank would be a world of its own */
    double level = atof(argv[1]), value = 0, sum;
    srand48(atol(argv[2]) + rank);
    if (rank == 0) printf("# t y\n");
    fprintf(stderr, "rank %d on %s\n", rank, getenv("SLURMD_NODENAME"));
    for (int t = 1; !stop; t++) {
        value += 0.2 * (level - value) + drand48() - 0.5;
        MPI_Reduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
        if (rank == 0) {
            printf("%d %.8f\n", t, sum / size);
            fflush(stdout);
            stop = access("STOP", F_OK) == 0;
        }
        MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
        usleep(500);
    }
    return MPI_Finalize();
}
